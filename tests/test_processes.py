"""Real processes: killed at random moments, run in parallel, and started from the command line."""

import random
import subprocess
import sys
import time

import numpy as np
import pytest
import torch
import xarray as xr

import pdetext_lib as pt
from pdetext_lib import cli

GENERATE = {"suite": "varied", "equations": "burgers", "samples": 24, "resolution": 16, "frames": 4, "progress": False}
TRAIN = {"encoder": "parameters", "steps": 30, "batch_size": 5, "mixed_precision": False, "progress": False}


def kill_soon_after(script, started, seed):
    with subprocess.Popen([sys.executable, "-c", f"import pdetext_lib as pt; {script}"]) as process:
        while process.poll() is None and not started():
            time.sleep(0.01)
        time.sleep(random.Random(seed).uniform(0, 0.3))
        process.kill()
    assert process.returncode in (0, -9)


def test_killed_generation_ends_as_an_undisturbed_one(tmp_path):
    for seed, done in enumerate((0, 10)):
        script = f"pt.generate(**{GENERATE}, path={str(tmp_path)!r})"
        kill_soon_after(script, lambda done=done: len(list(tmp_path.glob("fields/[0-9]*"))) > done, seed)
    np.testing.assert_array_equal(pt.generate(**GENERATE, path=tmp_path).fields, pt.generate(**GENERATE).fields)


def test_killed_training_ends_as_an_undisturbed_one(small_heat, tmp_path):
    for seed, file in enumerate(("config.json", "checkpoint.safetensors")):
        script = f"pt.train(pt.load_data({small_heat.name!r}), **{TRAIN}, path={str(tmp_path)!r})"
        kill_soon_after(script, (tmp_path / file).exists, seed)
    pt.Equation("bystander", "-rate * u", parameters={"rate": (1, 2)}, sentence="It fades at {rate}.")
    resumed, undisturbed = pt.train(small_heat, **TRAIN, path=tmp_path), pt.train(small_heat, **TRAIN)
    torch.testing.assert_close(resumed.network.state_dict(), undisturbed.network.state_dict(), rtol=0, atol=0)


def test_two_processes_under_torchrun_match_one(small_heat, tmp_path):
    settings = TRAIN | {"steps": 6, "device": "cpu"}
    script = tmp_path / "train.py"
    script.write_text(f"""
import pytest
import pdetext_lib as pt
small = dict(suite="varied", equations="heat", samples=20, resolution=16, frames=6, progress=False)
data = pt.generate(**small, path="data")
assert (pt.generate(**small).fields == data.fields).all()
pt.train(data, **{settings}, path="run").save("copy")
with pytest.raises(pt.PdeTextError, match="torchrun"):
    pt.Study(pt.grid("heat"), dict(heat=data), "study").run()
""")
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--local-addr=127.0.0.1"]
    subprocess.run([*launcher, "--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", script], check=True, cwd=tmp_path)
    shared, alone = pt.load_model(tmp_path / "copy"), pt.train(small_heat, **settings)
    assert shared.notes["processes"] == 2
    columns = ["train", "validation"]
    np.testing.assert_allclose(shared.history[columns], alone.history[columns], rtol=1e-3)


def test_importing_loads_no_heavy_package():
    script = "import sys, pdetext_lib; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"transformers", "pde", "plotly", "distributed", "h5py", "zarr", "ipywidgets"} & set(loaded)


def command(monkeypatch, *words):
    """The exit status, or the error's text."""
    monkeypatch.setattr(sys, "argv", ["pdetext", *map(str, words)])
    with pytest.raises(SystemExit) as stopped:
        cli.main()
    return stopped.value.code


def test_the_command_generates_trains_evaluates_and_predicts(tmp_path, monkeypatch, capsys, shipped):
    data, run, out = tmp_path / "data", tmp_path / "run", tmp_path / "u.nc"
    assert command(monkeypatch, "generate", data, "--equations", "heat", "--samples", 12) == 0
    assert command(monkeypatch, "train", data, run, "--steps", 1, "--batch-size", 1, "--task", "fixed_future") == 0
    assert command(monkeypatch, "evaluate", data, "--model", run) == 0
    assert "relative_l2" in capsys.readouterr().out
    text = "heat, periodic, diffusivity=0.01"
    assert command(monkeypatch, "predict", text, out, "--time", 0.5) == 0
    np.testing.assert_array_equal(xr.load_dataarray(out), shipped.predict(text, time=0.5))
    assert "new file" in command(monkeypatch, "predict", text, out)


def test_the_command_copies_notebooks_but_never_over_edited_ones(tmp_path, monkeypatch):
    assert command(monkeypatch, "notebooks", tmp_path) == 0
    (tmp_path / "00_quickstart.ipynb").write_text("edited")
    assert "00_quickstart" in command(monkeypatch, "notebooks", tmp_path)
    assert (tmp_path / "00_quickstart.ipynb").read_text() == "edited" and len(list(tmp_path.iterdir())) > 10
