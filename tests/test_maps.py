import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

import pdetext_lib as pt
from pdetext_lib.studies import EmbeddingMap, embed
from pdetext_lib.viz.maps import explore_maps, plot_map


@pytest.fixture(scope="module")
def data():
    return pt.generate("paper", ["heat", "burgers"], 15, resolution=8, frames=2, progress=False)


@pytest.fixture(scope="module")
def embeddings(data):
    return embed(data, "sentence")


@pytest.fixture(scope="module")
def chart(embeddings):
    return EmbeddingMap(embeddings)


def test_the_same_map_twice_with_equations_apart(chart, embeddings):
    assert EmbeddingMap(embeddings).points.equals(chart.points)
    places, equations = chart.points[["x", "y"]].to_numpy(), chart.points["equation"].to_numpy()
    nearest = np.linalg.norm(places[:, None] - places, axis=-1).argsort()[:, 1]
    assert (equations[nearest] == equations).all()


@pytest.mark.parametrize(("samples", "detail", "distinct"), [(5, "BCQ", 5), (4, "BCQ", 4), (6, "", 2), (1, "", 1)])
def test_few_and_identical_sentences(data, samples, detail, distinct):
    few = embed(data.select(samples=slice(samples)), "sentence", detail)
    first, second = EmbeddingMap(few), EmbeddingMap(few)
    assert first.points.equals(second.points) and len(first.points.drop_duplicates(["x", "y"])) == distinct
    assert np.isfinite(first.place("Heat spreads out.")[1:3]).all()


def test_a_typed_sentence_lands_among_its_kind(chart):
    before = chart.points.copy()
    assert chart.place(before["text"][3])[1:] == tuple(before.loc[3, ["x", "y", "text"]])
    placed = chart.place(pt.describe(pt.Burgers(0.004, 0.3, -0.2, pt.Dirichlet(0.05))))
    assert before["equation"][np.hypot(before["x"] - placed.x, before["y"] - placed.y).argmin()] == "burgers"
    assert chart.place(placed.text) == placed and np.array_equal(chart._tsne, chart._layout)
    with pytest.raises(pt.PdeTextError, match="not empty"):
        chart.place(" ")


def test_the_probe_finds_only_what_is_there(embeddings):
    table = embeddings.parameters
    noise = np.random.default_rng(0).normal(size=len(table))
    r2 = replace(embeddings, vectors=np.c_[1e3 * table["diffusivity"], noise]).probe().groupby("parameter")["r2"]
    assert r2.min()["diffusivity"] > 0.999 and r2.max()["advection_x"] < 0.3


def test_near_heat_tells_mingled_from_apart(embeddings):
    table = embeddings.parameters
    peclet = (np.hypot(table["advection_x"], table["advection_y"]) / table["diffusivity"]).fillna(0)
    mingled = replace(embeddings, vectors=np.c_[10 * (peclet > 200), np.arange(len(table)) / 100]).near_heat()
    apart = replace(embeddings, vectors=np.c_[peclet > 0].astype(float)).near_heat()
    assert mingled["nearer"] == 1 and mingled["mixed"] > 0.4
    assert (apart["nearer"], apart["mixed"]) == (0.5, 0)


def test_tsnecuda_says_what_it_lacks(embeddings, monkeypatch):
    def broken(**_):
        raise OSError("libcudart.so.10.2: cannot open shared object file")

    for module, message in ((None, r"pip install"), (SimpleNamespace(TSNE=broken), r"libcudart.*openTSNE")):
        monkeypatch.setitem(sys.modules, "tsnecuda", module)
        with pytest.raises(pt.PdeTextError, match=message):
            EmbeddingMap(embeddings, "tsnecuda")


def test_tsnecuda_gets_three_neighbours_for_each_unit_of_perplexity(embeddings, monkeypatch):
    given = {}

    def tsne(**options):
        given.update(options)
        return SimpleNamespace(fit_transform=lambda vectors: vectors[:, :2])

    monkeypatch.setitem(sys.modules, "tsnecuda", SimpleNamespace(TSNE=tsne))
    EmbeddingMap(embeddings, "tsnecuda")
    others = len(np.unique(embeddings.vectors, axis=0)) - 1
    assert given == {"perplexity": others / 3, "num_neighbors": others}


def test_the_figure_shows_every_sample_and_text_as_text(chart):
    figure = plot_map(chart, "advection_x", "<b>heat</b>")
    assert [len(trace.x) for trace in figure.data] == [15, 15, 1]
    assert figure.data[-1].hovertext == ("&lt;b&gt;heat&lt;/b&gt;",)
    with pytest.raises(pt.PdeTextError, match="diffusivity"):
        plot_map(chart, "difusivity")


def test_the_widget_places_sentences_and_shows_errors(data):
    controls, text, note, figure = explore_maps(data).children
    controls.children[2].value, text.value = "boundary", "Heat, with a diffusivity of 0.002."

    def traces():
        return {trace["name"] for trace in figure.outputs[0]["data"]["application/vnd.plotly.v1+json"]["data"]}

    assert traces() == {"periodic", "neumann", "dirichlet", "typed"}
    text.value = "<i> " * 400
    assert "limit" in note.value and "<i>" not in note.value
    assert traces() == {"periodic", "neumann", "dirichlet"}
