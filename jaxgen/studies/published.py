"""The figures that the two studies' authors report, under jaxgen's names.

Z. Miao, Z. Huang and Z. Hu, "An Empirical Study of Generative Models as Input Models for
Simulation", Winter Simulation Conference 2025, Tables 2 to 8.

V. Darsel, E. Côme and L. Oukhellou, "Population Synthesis with Deep Generative Models - is it worth
it?", slides at hEART 2025.
"""

import io

import pandas as pd


def _table(text: str, labels: int) -> pd.DataFrame:
    return pd.read_csv(io.StringIO(text), sep=r"\s+", index_col=list(range(labels))).astype(float)


# fmt: off
PARAMETERS = _table("""
d   vae   gan    wgan   wgan_gp  realnvp  ddpm
5   5451  6978   6978   6978     2420     7265
10  5771  8011   8011   8011     3920     7585
15  6091  8816   8816   8816     5420     7905
20  6411  9621   9621   9621     6920     8225
25  6731  10426  10426  10426    8420     8545
""", 1)

WASSERSTEIN = _table("""
data       d   vae     gan     wgan    wgan_gp  realnvp  ddpm    nnkde   empirical
linear     5   14.37   96.02   41.15   22.07    15.02    16.65   13.08   11.5
linear     10  16.62   108.55  122.01  20.07    15.88    18.84   20.22   12.11
linear     15  14.65   224.95  184.67  19.34    12.19    15.67   17.29   9.16
linear     20  21.37   214.06  269.21  22.75    16.45    18.17   14.34   13.48
linear     25  19.08   237.86  236.37  25.6     16.6     21.11   20.88   10.76
nonlinear  5   0.16    3.12    2.57    1.23     0.17     0.17    0.24    0.15
nonlinear  10  0.22    7.07    7.32    3.52     0.28     0.22    0.86    0.23
nonlinear  15  0.26    7.48    7.69    2.71     0.38     0.28    1.59    0.25
nonlinear  20  0.23    7.21    5.5     5.3      0.48     0.24    2.16    0.23
nonlinear  25  0.29    7.09    7.76    9.8      0.47     0.22    2.49    0.28
walmart    8   7.47e4  8.43e5  2.67e5  2.71e5   7.47e4   5.22e4  4.00e4  2.71e4
""", 2)

QUANTILE_LOSS = _table("""
data       d   vae     gan     wgan    wgan_gp  realnvp  ddpm    quantile_regression  nnkde
linear     5   227     587     280     266      227      238     230                  229
linear     10  312     829     907     339      327      321     332                  382
linear     15  393     1630    1030    447      382      386     406                  497
linear     20  458     1540    1900    479      414      410     471                  571
linear     25  487     1650    1560    533      471      480     512                  695
nonlinear  5   1.96    19.1    12.9    4.59     1.83     1.75    5.43                 4.66
nonlinear  10  3.31    41.8    47.4    11.1     3.75     3.32    11.0                 12.0
nonlinear  15  3.78    47.7    50.2    14.1     4.65     3.54    15.1                 17.9
nonlinear  20  4.31    47.7    43.0    18.0     6.08     3.93    17.6                 21.9
nonlinear  25  5.56    41.8    56.2    37.2     8.86     4.87    19.9                 24.9
walmart    8   8.73e5  5.87e6  2.64e6  1.71e6   1.19e6   8.68e5  2.40e6               2.60e6
""", 2)

# The SSOTT of the survey's all-categorical GAN is misprinted as "40.8.6%", and is left out.
POPULATIONS = _table("""
scenario  model          encoding     srmse3  ssott   ssciot  seconds
survey    tabsyn         continuous   1.21    0.4291  0.1016  nan
survey    tabsyn         mixed        0.693   0.3856  0.0574  nan
survey    tabsyn         categorical  1.16    0.773   0.4322  nan
survey    gan_embedded   continuous   2.56    0.3898  0.1955  nan
survey    gan_embedded   mixed        1.82    0.432   0.2317  nan
survey    gan_embedded   categorical  1.64    0.7905  0.5031  nan
survey    gan            continuous   1.37    0.3111  0.1108  nan
survey    gan            mixed        0.915   0.3022  0.1031  nan
survey    gan            categorical  0.881   nan     0.1411  nan
survey    vae_embedded   continuous   1.81    0.5169  0.2099  nan
survey    vae_embedded   mixed        1.35    0.7118  0.3264  nan
survey    vae_embedded   categorical  1.7     0.909   0.4968  nan
survey    vae            continuous   2.88    0.5286  0.3372  nan
survey    vae            mixed        2.64    0.5763  0.3491  nan
survey    vae            categorical  3.44    0.4657  0.2412  nan
survey    mcmc           own          28.9    nan     0       nan
survey    mcmc_bayesian  own          2.81    0.9999  0.9645  nan
survey    bn_hill        own          0.773   0.5061  0.0462  nan
survey    bn_tree        own          0.79    0.4867  0.0069  nan
census    tabsyn         continuous   0.422   0.4346  0.0182  4680
census    tabsyn         mixed        0.471   0.4997  0.0347  nan
census    tabsyn         categorical  0.678   0.7476  0.261   nan
census    gan_embedded   continuous   1.32    0.4164  0.0608  nan
census    gan_embedded   mixed        1.04    0.445   0.0808  nan
census    gan_embedded   categorical  0.893   0.7057  0.2732  nan
census    gan            continuous   1.46    0.619   0.2476  nan
census    gan            mixed        0.543   0.4264  0.0309  nan
census    gan            categorical  0.685   0.4454  0.0368  nan
census    vae_embedded   continuous   1.89    0.8384  0.278   nan
census    vae_embedded   mixed        1.43    0.7404  0.2535  nan
census    vae_embedded   categorical  1.58    0.912   0.4758  nan
census    vae            continuous   3.26    0.8031  0.4234  nan
census    vae            mixed        2.96    0.7998  0.4137  nan
census    vae            categorical  3.25    0.6845  0.3276  nan
census    mcmc           own          6.34    nan     0       nan
census    mcmc_bayesian  own          2.84    1       0.9807  nan
census    bn_hill        own          0.432   0.4629  0.0037  9
census    bn_tree        own          0.676   0.6054  0.034   7
""", 3)

ORDERS = _table("""
scenario  model          srmse1_pooled  srmse1  srmse2_pooled  srmse2  srmse3_pooled  srmse3
survey    bn_hill        0.0575         0.0449  0.454          0.268   1.49           0.774
survey    bn_tree        0.0615         0.0458  0.499          0.27    1.62           0.777
survey    mcmc           3.17           2.68    12.7           9.63    40.9           29.4
survey    mcmc_bayesian  1.37           0.749   3.45           1.54    7.15           2.76
survey    vae            0.653          0.51    1.93           1.32    4.67           2.82
survey    vae_embedded   0.475          0.348   1.46           0.873   3.61           1.8
survey    gan            0.504          0.251   1.4            0.613   3.17           1.26
survey    gan_embedded   0.638          0.366   1.83           0.888   4.24           1.81
survey    tabsyn         0.218          0.155   0.654          0.383   1.58           0.818
census    bn_hill        0.119          0.0412  0.392          0.178   1.06           0.496
census    bn_tree        0.118          0.0383  0.571          0.27    1.74           0.778
census    mcmc           2.13           1.27    6.65           3.33    16.6           7.14
census    mcmc_bayesian  1.3            0.741   3.36           1.54    7.09           2.79
census    vae            1.33           0.767   4.11           1.9     10.5           4.27
census    vae_embedded   0.386          0.261   1.17           0.636   2.89           1.33
census    gan            0.451          0.232   1.22           0.519   2.7            1.02
census    gan_embedded   0.179          0.118   0.518          0.281   1.24           0.595
census    tabsyn         0.166          0.107   0.463          0.252   1.08           0.522
""", 2)
# fmt: on
