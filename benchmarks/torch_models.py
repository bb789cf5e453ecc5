"""The peers of training_speed.py and accelerator.py in plain PyTorch. It runs without jaxgen.

torch_models.py CORES [DEVICE]

Each line on stdin is a job that names a task, its settings and a folder of data; the reply on
stdout has the time that it took. On the CPU, replications are dealt out to one single-threaded
process for each core, which is faster than PyTorch's own threads at this size. On a GPU they run
in turn.
"""

import contextlib
import itertools
import json
import math
import multiprocessing
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from types import SimpleNamespace

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

DEVICE = sys.argv[2] if len(sys.argv) > 2 else "cpu"


def mlp(inputs: int, widths: Sequence[int], outputs: int) -> nn.Sequential:
    layers: list[nn.Module] = []
    for width in widths:
        layers += [nn.Linear(inputs, width), nn.ReLU()]
        inputs = width
    return nn.Sequential(*layers, nn.Linear(inputs, outputs))


def squareplus(x: Tensor) -> Tensor:
    return (x + torch.sqrt(x * x + 4)) / 2


class Descent(nn.Module):
    """A model whose `forward` is its loss."""

    def start(self, config: SimpleNamespace) -> None:
        self.optimizer = torch.optim.Adam(self.to(DEVICE).parameters(), config.learning_rate)

    def step(self, number: int, x: Tensor, y: Tensor) -> None:
        self.optimizer.zero_grad()
        self(x, y).backward()
        self.optimizer.step()

    def score(self, x: Tensor, y: Tensor) -> Tensor:
        return self(x, y)


class VAE(Descent):
    def __init__(self, config: SimpleNamespace, given: int) -> None:
        super().__init__()
        self.encoder = mlp(given + 1, config.encoder_widths, 2 * config.latent_size)
        self.decoder = mlp(given + config.latent_size, config.decoder_widths, 2)
        self.least = config.min_scale
        self.start(config)

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        mean, log_variance = self.encoder(torch.cat([x, y], 1)).chunk(2, 1)
        z = mean + torch.exp(log_variance / 2) * torch.randn_like(mean)
        centre, raw = self.decoder(torch.cat([x, z], 1)).chunk(2, 1)
        scale = self.least + squareplus(raw)
        kl = 0.5 * (mean**2 + log_variance.exp() - 1 - log_variance).sum(1)
        return (((y - centre) / scale) ** 2 / 2 + scale.log()).mean() + kl.mean()


class Flow(Descent):
    def __init__(self, config: SimpleNamespace, given: int) -> None:
        super().__init__()
        self.net, self.shape = mlp(given, config.widths, 4), nn.Linear(4, 3 * config.bins - 1)
        self.bins = config.bins
        self.start(config)

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        summary = self.net(x)
        scale = 1e-3 + squareplus(summary[:, 1:2])
        u = (y - summary[:, :1]) / scale
        positive = squareplus(self.shape(functional.softsign(summary))) ** 2 + 1e-3
        sides, slopes = positive.split(2 * self.bins, 1)
        ends = sides.view(-1, 2, self.bins).cumsum(2)
        knots = functional.pad(8 * ends / ends[:, :, -1:], (1, 0)) - 4
        table = torch.cat([knots, functional.pad(slopes, (1, 1), value=1.0)[:, None]], 1)
        inside = u.clamp(-4, 4)
        index = (inside >= knots[:, 0, 1:-1]).sum(1)[:, None, None].expand(-1, 3, 1)
        left, bottom, first = table.gather(2, index).unbind(1)
        right, top, last = table.gather(2, index + 1).unbind(1)
        along, slope = (inside - left) / (right - left), (top - bottom) / (right - left)
        middle = along * (1 - along)
        divisor = slope + (first + last - 2 * slope) * middle
        z = bottom + (top - bottom) * (slope * along**2 + first * middle) / divisor + u - inside
        rise = last * along**2 + 2 * slope * middle + first * (1 - along) ** 2
        return (z**2 / 2 - torch.log(rise * (slope / divisor) ** 2 / scale)).mean()


class DDPM(Descent):
    def __init__(self, config: SimpleNamespace, given: int) -> None:
        super().__init__()
        first, count = config.widths[0], config.frequencies
        self.from_conditions = mlp(given, config.condition_widths, 1 + first)
        self.shared = mlp(1 + 2 * count, config.widths, 1)
        times = torch.linspace(0, 1, config.diffusion_steps + 1, device=DEVICE)[1:].clamp(max=0.999)
        self.sigmas = torch.tan((times[:, None] + 0.008) / 1.008 * math.pi / 2)
        angles = self.sigmas.log() * torch.logspace(-2, 1, count, base=2, device=DEVICE)
        self.waves, self.spread = torch.cat([angles.sin(), angles.cos()], 1), config.sigma_data
        self.first, self.rest = self.shared[0], self.shared[1:]
        self.start(config)

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        step = torch.randint(len(self.sigmas), (len(x),), device=DEVICE)
        sigma, context = self.sigmas[step], self.from_conditions(x)
        spread = torch.sqrt(sigma**2 + self.spread**2)
        scaled = (y + sigma * torch.randn_like(y) - context[:, :1]) / spread
        residual = self.rest(self.first(torch.cat([scaled, self.waves[step]], 1)) + context[:, 1:])
        estimate = context[:, :1] + self.spread / spread * (self.spread * scaled + sigma * residual)
        return (((estimate - y) / sigma) ** 2).mean()


class GAN(nn.Module):
    def __init__(self, config: SimpleNamespace, given: int) -> None:
        super().__init__()
        self.config = config
        self.generator = mlp(given + config.latent_size, config.generator_widths, 1)
        self.critic = mlp(given + 1, config.critic_widths, 1)
        self.cost = functional.softplus if config.loss == "minimax" else nn.Identity()
        self.to(DEVICE)
        self.for_generator = torch.optim.RMSprop(self.generator.parameters(), config.learning_rate)
        self.for_critic = torch.optim.RMSprop(self.critic.parameters(), config.learning_rate)

    def generate(self, x: Tensor) -> Tensor:
        noise = torch.randn(len(x), self.config.latent_size, device=DEVICE)
        return self.generator(torch.cat([x, noise], 1))

    def verdict(self, x: Tensor, y: Tensor) -> Tensor:
        return self.critic(torch.cat([x, y], 1))

    def step(self, number: int, x: Tensor, y: Tensor) -> None:
        config = self.config
        with torch.no_grad():
            fake = self.generate(x)
        loss = self.cost(self.verdict(x, fake)).mean() + self.cost(-self.verdict(x, y)).mean()
        if config.loss == "penalty":
            both = torch.cat([x, fake + torch.rand_like(y) * (y - fake)], 1).requires_grad_()
            (slope,) = torch.autograd.grad(self.critic(both).sum(), both, create_graph=True)
            loss = loss + config.penalty * ((slope.norm(dim=1) - 1) ** 2).mean()
        self.for_critic.zero_grad()
        loss.backward()
        self.for_critic.step()
        if config.loss == "clipped":
            for weights in self.critic.parameters():
                weights.data.clamp_(-config.clip, config.clip)
        if (number + 1) % config.critic_steps == 0:
            self.for_generator.zero_grad()
            self.cost(-self.verdict(x, self.generate(x))).mean().backward()
            self.for_generator.step()

    def score(self, x: Tensor, y: Tensor) -> Tensor:
        drawn = self.generate(x.repeat_interleave(6, 0)).view(len(x), -1)
        return ((drawn - y).abs() / 2 - (drawn - drawn.roll(1, 1)).abs() / 4).mean()


class PopulationVAE(Descent):
    """Of categorical attributes, whose logits are padded to one length to be treated at once."""

    def __init__(self, config: SimpleNamespace, given: int) -> None:
        super().__init__()
        self.latent, self.slots = config.latent_size, sum(config.sizes)
        self.encoder = mlp(self.slots, config.encoder_widths, 2 * self.latent)
        self.decoder = mlp(self.latent, config.decoder_widths, self.slots)
        sizes = torch.tensor(config.sizes, device=DEVICE)
        codes = torch.arange(max(config.sizes), device=DEVICE)
        self.first, self.padding = sizes.cumsum(0) - sizes, codes >= sizes[:, None]
        self.places = (self.first[:, None] + codes).clamp(max=self.slots - 1)
        self.start(config)

    def logits(self, z: Tensor) -> Tensor:
        return self.decoder(z)[:, self.places].masked_fill(self.padding, -math.inf)

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        slots = torch.zeros(len(y), self.slots, device=DEVICE).scatter_(1, y + self.first, 1.0)
        mean, log_variance = self.encoder(slots).chunk(2, 1)
        logits = self.logits(mean + torch.exp(log_variance / 2) * torch.randn_like(mean))
        misfit = functional.cross_entropy(logits.flatten(0, 1), y.flatten(), reduction="sum")
        return (misfit + 0.5 * (mean**2 + log_variance.exp() - 1 - log_variance).sum()) / len(y)

    @torch.no_grad()
    def sample(self, rows: int) -> Tensor:
        logits = self.logits(torch.randn(rows, self.latent, device=DEVICE))
        return (logits - torch.empty_like(logits).exponential_().log()).argmax(2)


MODELS = {"vae": VAE, "gan": GAN, "wgan": GAN, "wgan_gp": GAN, "realnvp": Flow, "ddpm": DDPM}
MODELS |= {"population_vae": PopulationVAE}


def tensors(path: str) -> list[Tensor]:
    with np.load(path) as arrays:
        found = [torch.from_numpy(arrays[name]).to(DEVICE) for name in arrays]
    return [own if own.is_floating_point() else own.long() for own in found]


def batches(x: Tensor, y: Tensor, size: int) -> Iterator[tuple[Tensor, Tensor]]:
    order = torch.randperm(len(x), device=DEVICE)
    return zip(x[order].split(size), y[order].split(size), strict=True)


def replicate(task: tuple[dict, int]) -> dict[str, float]:
    """Train one replication, validating after each epoch and keeping the best weights."""
    job, index = task
    torch.manual_seed(index)
    config = SimpleNamespace(**job["config"])
    x, y, valid_x, valid_y = tensors(f"{job['folder']}/{index}.npz")
    model, best, steps = MODELS[job["model"]](config, x.shape[1]), (math.inf, {}), 0
    began = time.process_time()
    for _ in range(config.epochs):
        for batch in batches(x, y, config.batch_size):
            model.step(steps, *batch)
            steps += 1
        with torch.no_grad():
            score = model.score(valid_x, valid_y).item()
        if score < best[0]:
            best = score, {name: own.clone() for name, own in model.state_dict().items()}
    size = sum(weights.numel() for weights in model.parameters())
    return {"steps": steps, "cpu": time.process_time() - began, "parameters": size}


def warm_up() -> None:
    """An optimiser's first use imports much of PyTorch, which is no part of a step."""
    torch.set_num_threads(1)
    torch.optim.Adam([torch.zeros(1, requires_grad=True)]).step()


def train(job: dict, each: Callable) -> dict[str, float]:
    if DEVICE != "cpu":  # loads the model's kernels
        replicate((job | {"config": job["config"] | {"epochs": 1}}, 0))
    began = time.perf_counter()
    runs = list(each(replicate, [(job, index) for index in range(job["replications"])]))
    totals = {name: sum(run[name] for run in runs) for name in ("steps", "cpu")}
    return {**runs[0], **totals, "wall": time.perf_counter() - began}


def second_run(work: Callable[[], float]) -> dict[str, float]:
    work()
    began = time.perf_counter()
    return {"value": work(), "wall": time.perf_counter() - began}


def sample(job: dict) -> dict[str, float]:
    """Codes in the host's memory. The time does not depend on the weights, which are untrained."""
    model, rows = PopulationVAE(SimpleNamespace(**job["config"]), 0), job["rows"]
    counts = [min(1 << 16, rows - first) for first in range(0, rows, 1 << 16)]
    return second_run(lambda: len(torch.cat([model.sample(count).cpu() for count in counts])))


def srmse3(job: dict) -> dict[str, float]:
    """From codes [columns, rows] in the host's memory; the test rows have every value."""
    with np.load(f"{job['folder']}/codes.npz") as arrays:
        tables, sizes = [torch.from_numpy(arrays[name]) for name in arrays], job["sizes"]

    def score() -> float:
        placed, errors = [table.to(DEVICE).int() for table in tables], []
        for i, j, k in itertools.combinations(range(len(sizes)), 3):
            cells = sizes[i] * sizes[j] * sizes[k]
            ours, theirs = (
                ((c[i] * sizes[j] + c[j]) * sizes[k] + c[k]).bincount(minlength=cells) / c.shape[1]
                for c in placed
            )
            errors.append((cells * (ours - theirs).square().sum()).sqrt())
        return torch.stack(errors).mean().item()

    return second_run(score)


def main() -> None:
    warm_up()
    with contextlib.ExitStack() as stack:
        each: Callable = map
        if DEVICE == "cpu":
            each = stack.enter_context(
                multiprocessing.get_context("fork").Pool(int(sys.argv[1]))
            ).imap
        tasks = {"train": lambda job: train(job, each), "sample": sample, "srmse3": srmse3}
        for job in map(json.loads, sys.stdin):
            print(json.dumps(tasks[job["task"]](job)), flush=True)


if __name__ == "__main__":
    main()
