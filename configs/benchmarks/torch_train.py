#!/usr/bin/env python3
"""Per-step training times of a CNN, an LSTM and a transformer, printed as fleetvet records.

Usage: torch_train.py [models=cnn,lstm,transformer] [device=auto|cpu|cuda] [steps=60] [batch=N]

Each visible GPU is measured in turn, or the CPU where there is none. The weights and the data are
seeded, and a loss that is not finite is a failure.
"""

from __future__ import annotations

import json
import math
import os
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

MODELS = ("cnn", "lstm", "transformer")
WARM_UP_STEPS = 5
CLASSES = 100


@dataclass(frozen=True)
class Settings:
    """What the command line asks for."""

    models: tuple[str, ...] = MODELS
    device: str = "auto"
    steps: int = 60
    batch: int | None = None


@dataclass(frozen=True)
class Shape:
    """The size of the models, which is far smaller on a CPU."""

    batch: int
    width: int
    layers: int
    length: int


CPU_SHAPE = Shape(batch=8, width=128, layers=2, length=32)
GPU_SHAPE = Shape(batch=32, width=1024, layers=6, length=224)


def emit(**fields: object) -> None:
    """Print one record at once, so that it survives a later hang."""
    sys.stdout.write("\n" + json.dumps(fields) + "\n")
    sys.stdout.flush()


def parse_settings(arguments: Sequence[str]) -> Settings:
    """Read name=value arguments, or raise ValueError with the cause."""
    given = {"models": ",".join(MODELS), "device": "auto", "steps": "60", "batch": ""}
    for argument in arguments:
        name, _, value = argument.partition("=")
        if name not in given or not value:
            raise ValueError(f"{argument!r} is not name=value with one of: {', '.join(given)}")
        given[name] = value
    models = tuple(dict.fromkeys(model.strip() for model in given["models"].split(",")))
    if not set(models) <= set(MODELS):
        raise ValueError(f"models are among {', '.join(MODELS)}, not {given['models']!r}")
    if given["device"] not in ("auto", "cpu", "cuda"):
        raise ValueError(f"device is auto, cpu or cuda, not {given['device']!r}")
    for name in ("steps", "batch"):
        if given[name] and not (given[name].isdecimal() and int(given[name]) > 0):
            raise ValueError(f"{name} is a whole number above 0, not {given[name]!r}")
    batch = int(given["batch"]) if given["batch"] else None
    return Settings(models, given["device"], int(given["steps"]), batch)


def make_step(model: str, shape: Shape, place: str) -> Callable[[], float]:
    """Build a model, and return one training step, which gives the loss once the device is done."""
    import torch
    from torch import nn

    torch.manual_seed(1)
    inputs = torch.randn(shape.batch, shape.length, shape.width)
    if model == "cnn":
        inputs = torch.randn(shape.batch, 3, shape.length, shape.length)
        widths = [3] + [max(shape.width >> layer, 64) for layer in reversed(range(shape.layers))]
        blocks = [
            nn.Sequential(
                nn.Conv2d(widths[layer], width, 3, stride=2, padding=1),
                nn.BatchNorm2d(width),
                nn.ReLU(),
                nn.Conv2d(width, width, 3, padding=1),
                nn.ReLU(),
            )
            for layer, width in enumerate(widths[1:])
        ]
        body: nn.Module = nn.Sequential(*blocks)
    elif model == "lstm":
        body = nn.LSTM(shape.width, shape.width, shape.layers, batch_first=True)
    else:
        encoder = nn.TransformerEncoderLayer(
            shape.width, shape.width // 64, 4 * shape.width, dropout=0.0, batch_first=True
        )
        body = nn.TransformerEncoder(encoder, shape.layers)
    head = nn.Linear(shape.width, CLASSES)
    optimizer = torch.optim.SGD(nn.ModuleList([body, head]).to(place).parameters(), lr=1e-4)
    inputs = inputs.to(place)
    labels = torch.randint(CLASSES, (shape.batch,)).to(place)

    def step() -> float:
        optimizer.zero_grad()
        output = body(inputs)[0] if model == "lstm" else body(inputs)
        features = output.mean(dim=(2, 3) if model == "cnn" else 1)
        loss = nn.functional.cross_entropy(head(features), labels)
        torch.autograd.backward(loss)
        optimizer.step()
        return float(loss.item())

    return step


def time_steps(step: Callable[[], float], count: int) -> dict[str, object]:
    """Return the fields of a record: each step's milliseconds after warm-up, or a failure."""
    times = []
    for number in range(WARM_UP_STEPS + count):
        start = time.perf_counter()
        loss = step()
        times.append((time.perf_counter() - start) * 1e3)
        if not math.isfinite(loss):
            return {"outcome": "failed", "detail": f"the loss is {loss} at step {number + 1}"}
    return {"unit": "ms", "better": "lower", "values": times[WARM_UP_STEPS:]}


def describe_gpu(index: int) -> dict[str, object]:
    """Name a GPU as fleetvet does: by its place among all of the node's GPUs on the PCI bus."""
    import torch

    gpu = torch.cuda.get_device_properties(index)
    if torch.version.hip:
        # HIP's order is not that of the bus, and a device may be a partition. The agent knows both.
        return {"device": f"hip{index}", "model": gpu.name}
    addresses = sorted(path.name for path in Path("/proc/driver/nvidia/gpus").glob("*"))
    if hasattr(gpu, "pci_bus_id"):
        address = f"{gpu.pci_domain_id:04x}:{gpu.pci_bus_id:02x}:{gpu.pci_device_id:02x}.0"
        if address in addresses:
            return {"device": f"gpu{addresses.index(address)}", "model": gpu.name}
    # Older versions of PyTorch do not give the address.
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")
    known = index < len(visible) and visible[index].strip().isdecimal()
    return {"device": f"gpu{int(visible[index]) if known else index}", "model": gpu.name}


def measure(settings: Settings) -> None:
    """Print one record for each model on each device. One that breaks does not stop the others."""
    import torch

    gpus = 0 if settings.device == "cpu" else torch.cuda.device_count()
    if gpus == 0 and settings.device == "cuda":
        emit(outcome="unsupported", detail="PyTorch sees no GPU")
        return
    base = GPU_SHAPE if gpus else CPU_SHAPE
    shape = Shape(settings.batch or base.batch, base.width, base.layers, base.length)
    threads = "" if gpus else f"_t{torch.get_num_threads()}"
    kind = "hip" if gpus and torch.version.hip else "gpu"
    for index in range(max(gpus, 1)):
        for model in settings.models:
            fields: dict[str, object] = {"device": f"{kind}{index}" if gpus else "cpu"}
            try:
                fields.update(describe_gpu(index) if gpus else {})
                step = make_step(model, shape, f"cuda:{index}" if gpus else "cpu")
                fields.update(time_steps(step, settings.steps))
            except RuntimeError as error:
                full = "out of memory" in str(error) or "busy or unavailable" in str(error)
                fields.update(outcome="busy" if full else "error", detail=str(error)[:300])
            metric = f"{model}_w{shape.width}_b{shape.batch}{threads}_step"
            emit(metric=metric, versions={"torch": str(torch.__version__)}, **fields)


def main(arguments: Sequence[str]) -> None:
    """Report every way of not measuring as a record too."""
    os.environ.setdefault("CUDA_DEVICE_ORDER", "PCI_BUS_ID")
    try:
        measure(parse_settings(arguments))
    except ModuleNotFoundError as error:
        if error.name == "torch":
            emit(outcome="unsupported", detail=f"PyTorch is not installed for {sys.executable}")
        else:
            emit(outcome="error", detail=f"PyTorch's installation is broken: {error}")
    except (ImportError, OSError, ValueError) as error:
        emit(outcome="error", detail=str(error))


if __name__ == "__main__":
    main(sys.argv[1:])
