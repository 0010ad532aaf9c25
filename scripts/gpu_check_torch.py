"""PyTorch's figure for each of fleetvet's metrics that is named, on the same shapes and kind of data.

Usage: gpu_check_torch.py [--cpu] METRIC...

It prints a line of JSON for each, with a `value` or a `detail`. --cpu only tries the script out.
"""

from __future__ import annotations

import json
import math
import re
import statistics
import sys
import time
from typing import TYPE_CHECKING

import torch
import torch.nn.attention

if TYPE_CHECKING:
    from collections.abc import Callable

    # What to launch, and its work in the metric's unit times seconds.
    Launch = tuple[Callable[[], object], float]

DEVICE = "cpu" if "--cpu" in sys.argv else "cuda"


def product(precision: str, m: int, n: int, k: int) -> Launch:
    """Both inputs have k contiguous, which is the layout that gpu-gemm uses."""
    torch.set_float32_matmul_precision("high" if precision == "tf32" else "highest")
    kinds = {
        "fp64": "float64",
        "fp32": "float32",
        "tf32": "float32",
        "fp16": "float16",
        "bf16": "bfloat16",
        "fp8": "float8_e4m3fn",
        "fp8-fast": "float8_e4m3fn",
        "int8": "int8",
    }
    kind = getattr(torch, kinds[precision])
    limit = 127 if precision == "int8" else 1
    a, b = (torch.empty(rows, k, device=DEVICE, dtype=torch.float64).uniform_(-limit, limit) for rows in (n, m))
    a, b = (a, b.t()) if precision == "fp64" else (a.float().to(kind), b.float().to(kind).t())
    work = 2 * m * n * k / 1e12
    if precision.startswith("fp8"):
        one = torch.ones((), device=DEVICE)
        fast = precision == "fp8-fast"
        return lambda: torch._scaled_mm(a, b, one, one, out_dtype=torch.bfloat16, use_fast_accum=fast), work
    if precision == "int8":
        return lambda: torch._int_mm(a, b), work
    return lambda: torch.mm(a, b), work


def block_product(precision: str, m: int, n: int, k: int) -> Launch:
    """Elements fill their format's range, as ours do. All scales are alike, so their layout does not matter."""

    def operand(rows: int) -> tuple[torch.Tensor, torch.Tensor]:
        values = torch.empty(rows, k, device=DEVICE).uniform_(-1, 1)
        if precision == "mxfp8":
            elements = (448 * values).to(torch.float8_e4m3fn)
            block, scale, kind = 32, 2**-9, torch.float8_e8m0fnu
        else:
            midpoints = torch.tensor([0.25, 0.75, 1.25, 1.75, 2.5, 3.5, 5], device=DEVICE)
            codes = (torch.bucketize(6 * values.abs(), midpoints) + 8 * (values < 0)).to(torch.uint8)
            elements = (codes[:, ::2] | codes[:, 1::2] << 4).view(torch.float4_e2m1fn_x2)
            block, scale, kind = 16, 0.15625, torch.float8_e4m3fn
        count = math.ceil(rows / 128) * 128 * math.ceil(k / block / 4) * 4
        return elements, torch.full((count,), scale, device=DEVICE).to(kind)

    (a, a_scales), (b, b_scales) = operand(n), operand(m)
    return lambda: torch._scaled_mm(a, b.t(), a_scales, b_scales, out_dtype=torch.bfloat16), 2 * m * n * k / 1e12


def uniform(*sizes: int, amplitude: float = 1) -> torch.Tensor:
    """In BF16."""
    return torch.empty(sizes, device=DEVICE, dtype=torch.bfloat16).uniform_(-amplitude, amplitude)


def attention(batch: int, heads: int, queries: int, keys: int, size: int, *, causal: bool) -> dict[str, Launch]:
    """Each pass, through cuDNN like ours. A lone query is inference, and has no backward pass."""
    inputs = [uniform(batch, heads, rows, size, amplitude=top) for rows, top in ((queries, 3), (keys, 3), (keys, 1))]
    query, key, value = (each.requires_grad_(queries > 1) for each in inputs)
    backends = torch.nn.attention.SDPBackend
    backend = backends.CUDNN_ATTENTION if DEVICE == "cuda" else backends.FLASH_ATTENTION

    def forward() -> torch.Tensor:
        with torch.nn.attention.sdpa_kernel(backend):
            return torch.nn.functional.scaled_dot_product_attention(query, key, value, is_causal=causal)

    output, given = forward(), uniform(batch, heads, queries, size)
    work = 2 * batch * heads * queries * keys * size / (2e12 if causal else 1e12)
    return {
        "forward": (forward, 2 * work),
        "backward": (lambda: torch.autograd.grad(output, inputs, given, retain_graph=True), 5 * work),
    }


def convolution(precision: str, sizes: list[int]) -> dict[str, Launch]:
    """Each pass, with the channels last and a deterministic engine, like ours."""
    torch.backends.cudnn.deterministic = True
    batch, side, channels, filters, filter_side, stride = sizes
    kind = torch.bfloat16 if precision == "bf16" else torch.float16
    images = uniform(batch, side, side, channels).to(kind).permute(0, 3, 1, 2)
    weights = uniform(filters, filter_side, filter_side, channels).to(kind).permute(0, 3, 1, 2)
    settings = ([stride] * 2, [filter_side // 2] * 2, [1, 1], False, [0, 0], 1)
    given = torch.convolution(images, weights, None, *settings).uniform_(-1, 1)
    work = 2 * given.numel() * filter_side**2 * channels / 1e12
    backward = torch.ops.aten.convolution_backward
    return {
        "forward": (lambda: torch.convolution(images, weights, None, *settings), work),
        "dgrad": (lambda: backward(given, images, weights, None, *settings, [True, False, False]), work),
        "wgrad": (lambda: backward(given, images, weights, None, *settings, [False, True, False]), work),
    }


def llama_layer(tokens: int, sequence: int, *, trains: bool) -> Launch:
    """The products and the attention that train-step runs for one layer. Its rate is in layers a millisecond."""
    hidden, feed_forward, head_size = 4096, 11008, 128
    factors = []
    for width, out in ((hidden, 3 * hidden), (hidden, hidden), (hidden, 2 * feed_forward), (feed_forward, hidden)):
        activations, weights, given = uniform(tokens, width), uniform(out, width), uniform(tokens, out)
        factors += [(activations, weights.t()), (given, weights), (given.t(), activations)][: 3 if trains else 1]
    queries = sequence if trains else 1
    passes = attention(tokens // queries, hidden // head_size, queries, sequence, head_size, causal=trains)

    def layer() -> None:
        for a, b in factors:
            torch.mm(a, b)
        passes["forward"][0]()
        if trains:
            passes["backward"][0]()

    return layer, 1e-3


def transfer(name: str, size_bytes: int) -> Launch:
    """Within the device, bytes read and bytes written both count."""
    a, b, out = (torch.rand(size_bytes // 4, device=DEVICE) for _ in range(3))
    gigabytes = size_bytes / 1e9
    if name.endswith("_ce"):
        host = torch.ones(size_bytes // 4, pin_memory=DEVICE == "cuda")
        target, source = (out, host) if name == "h2d_ce" else (host, a)
        return lambda: target.copy_(source, non_blocking=True), gigabytes
    launches: dict[str, Launch] = {
        "copy": (lambda: out.copy_(a), 2 * gigabytes),
        "scale": (lambda: torch.mul(a, 3, out=out), 2 * gigabytes),
        "add": (lambda: torch.add(a, b, out=out), 3 * gigabytes),
        "triad": (lambda: torch.add(a, b, alpha=3, out=out), 3 * gigabytes),
    }
    return launches[name]


def seconds_for(launch: Callable[[], object], count: int) -> float:
    """An untimed launch goes first, so that the timed ones queue up behind it."""
    launch()
    if DEVICE == "cpu":
        began = time.perf_counter()
        for _ in range(count):
            launch()
        return time.perf_counter() - began
    start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))  # type: ignore[no-untyped-call,unused-ignore]
    start.record()
    for _ in range(count):
        launch()
    stop.record()
    stop.synchronize()
    return float(start.elapsed_time(stop)) / 1e3


def rate(launch: Callable[[], object], work: float, warm_up_seconds: float) -> float:
    """The median of 30 steps of about 20 ms, after as long a warm-up as ours has."""
    count = min(math.ceil(0.02 / seconds_for(launch, 1)), 32)
    warm = time.monotonic() + warm_up_seconds
    while time.monotonic() < warm:
        seconds_for(launch, count)
    return statistics.median(work * count / seconds_for(launch, count) for _ in range(30))


def measure(metric: str) -> float:
    """Reads the sizes from the metric's name."""
    if shape := re.fullmatch(r"([\w-]+)_(\d+)x(\d+)x(\d+)", metric):
        multiply = block_product if shape[1] in ("mxfp8", "nvfp4") else product
        return rate(*multiply(shape[1], int(shape[2]), int(shape[3]), int(shape[4])), warm_up_seconds=1)
    if shape := re.fullmatch(r"bf16_b(\d+)h(\d+)s(\d+)d(\d+)_(causal|full)_(forward|backward)", metric):
        batch, heads, length, head_size = map(int, shape.groups()[:4])
        passes = attention(batch, heads, length, length, head_size, causal=shape[5] == "causal")
        return rate(*passes[shape[6]], warm_up_seconds=0.5)
    if shape := re.fullmatch(r"(bf16|fp16)_n(\d+)h(\d+)c(\d+)k(\d+)r(\d+)s(\d+)_(forward|dgrad|wgrad)", metric):
        return rate(*convolution(shape[1], list(map(int, shape.groups()[1:7])))[shape[8]], warm_up_seconds=0.5)
    if shape := re.fullmatch(r"llama-7b_(\d+)tok_seq(\d+)_compute", metric):
        return 1 / rate(*llama_layer(int(shape[1]), int(shape[2]), trains=True), warm_up_seconds=0.5)
    if shape := re.fullmatch(r"llama-7b_decode_b(\d+)s(\d+)", metric):
        return 1 / rate(*llama_layer(int(shape[1]), int(shape[2]), trains=False), warm_up_seconds=0.5)
    if size := re.fullmatch(r"(copy|scale|add|triad|h2d_ce|d2h_ce)_(\d+)([KMG])iB", metric):
        return rate(*transfer(size[1], int(size[2]) << (10 * " KMG".index(size[3]))), warm_up_seconds=0.1)
    message = "there is no such measurement"
    raise RuntimeError(message)


def main() -> None:
    """A measurement that PyTorch refuses does not stop the others."""
    if DEVICE == "cuda" and not torch.cuda.is_available():
        sys.exit("PyTorch sees no GPU")
    torch.manual_seed(0)
    for metric in (argument for argument in sys.argv[1:] if argument != "--cpu"):
        try:
            print(json.dumps({"metric": metric, "value": measure(metric)}), flush=True)
        except (RuntimeError, AttributeError, TypeError, ValueError) as error:
            print(json.dumps({"metric": metric, "detail": str(error)[:200]}), flush=True)


if __name__ == "__main__":
    main()
