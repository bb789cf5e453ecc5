"""`mixture`, the default input model: an ensemble of mixture-density networks.

A target is a point mass, a category or an ordinary number, and an ordinary number follows a
mixture of logistics after a warp. An additive model gives each row's mean, boosted grids add local
effects, and the residuals of rows that were left out give the mixture's shape. Networks then
maximise the likelihood; each stops on a fold of its own, so that few rows add little or nothing.

Several targets form a chain: the networks also see the first k targets, for a random k. Target k
given those before it is a link of the joint distribution, and k = 0 gives every target's margin.
"""
