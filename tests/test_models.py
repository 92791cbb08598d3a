import numpy as np
import pytest
import torch
from torch.nn import functional as F

from pdetext_lib.models import BACKBONES
from pdetext_lib.models.backbone import Condition, Layout
from pdetext_lib.models.factorized import FactorizedAttention
from pdetext_lib.models.filters import BLURS, Filters
from pdetext_lib.models.paper import FactorizedBlock


def built(name, layout):
    torch.manual_seed(0)
    return BACKBONES[name](layout, **BACKBONES[name].sizes(layout))


def stirred(backbone):
    """Moves the weights that start at zero."""
    with torch.no_grad():
        for weight in backbone.parameters():
            weight.add_(0.05 * torch.randn_like(weight))
    return backbone


@pytest.mark.parametrize("name", BACKBONES)
def test_every_parameter_learns_and_the_text_matters(name):
    backbone = stirred(built(name, Layout(18, 27, 2, 5, "any_time")))
    state, condition = torch.randn(2, 18, 27, 2), Condition(torch.randn(2, 5), torch.tensor([0.3, 0.8]))
    result = backbone(state, condition)
    result.square().mean().backward()
    assert result.shape == state.shape
    trained = {name: weight.grad for name, weight in backbone.named_parameters() if weight.requires_grad}
    assert [name for name, gradient in trained.items() if gradient is None or not gradient.any()] == []
    assert not torch.allclose(backbone(state, condition._replace(text=condition.text.flip(0))), result, atol=1e-7)
    torch.testing.assert_close(backbone(state[1:], condition.rows([1])), result[1:], atol=2e-3, rtol=1e-4)


@pytest.mark.parametrize(
    ("task", "text", "sizes"),
    [
        ("next_step", 0, (32, 4, 4)),
        ("next_step", 384, (32, 1, 1)),
        ("fixed_future", 0, (64, 4, 4)),
        ("fixed_future", 384, (32, 4, 4)),
    ],
)
def test_presets_are_the_paper_s(task, text, sizes):
    backbone = built("paper", Layout(64, 64, 1, text, task))
    attention = backbone.blocks[0]
    assert (backbone.lift.out_features, attention.values.out_features // attention.heads, attention.heads) == sizes
    assert [block.from_text.out_features for block in backbone.fusion] == ([225, 225] if text else [])


def test_the_paper_s_block_is_the_published_formula():
    torch.manual_seed(0)
    block = stirred(FactorizedBlock(8, 2, 3, 4))
    field = torch.randn(2, 5, 7, 8)

    def kernel(module, profile):
        """Rotary positions as complex phases: Re(q k̄) depends on the two points' distance alone."""
        gate, signal = module.gated(module.project(profile)).chunk(2, -1)
        features = module.mix(F.gelu(gate) * signal)
        queries, keys = (
            torch.complex(*layer(features).unflatten(-1, (2, 4)).chunk(2, -1))
            for layer in (module.queries, module.keys)
        )
        points = torch.arange(profile.shape[1]) / profile.shape[1]
        phases = torch.exp(64j * (points[:, None] - points)[..., None] * torch.tensor([1, 0.01]))
        return torch.einsum("bihr,bjhr,ijr->bhij", queries, keys.conj(), phases).real

    angles = 2 * torch.pi * torch.cartesian_prod(torch.arange(5) / 5, torch.arange(7) / 7) @ block.frequencies
    u = field + block.from_position(torch.cat([angles.sin(), angles.cos()], -1)).view(5, 7, 8)
    normed = block.norm(u)
    along_x = kernel(block.along_x, block.to_profiles(normed).mean(2))
    along_y = kernel(block.along_y, block.to_profiles(normed).mean(1))
    z = torch.einsum("bhix,bhjy,bxyhc->bijhc", along_x, along_y, block.values(normed).view(2, 5, 7, 2, 3)).flatten(3)
    z = (z - z.mean((1, 2), keepdim=True)) / (z.var((1, 2), keepdim=True, correction=0) + 1e-5).sqrt()
    torch.testing.assert_close(block(field), u + block.out(z), atol=1e-4, rtol=1e-4)
    assert block.out(z).abs().max() > 1e-3


def test_factorized_attention_is_the_product_of_its_axis_kernels():
    torch.manual_seed(0)
    attention, field = FactorizedAttention(8, 2, 3, 4, (5, 7)), torch.randn(2, 5, 7, 8)
    values = attention.values(field).view(2, 5, 7, 2, 3)
    mixed = torch.einsum(
        "bhix,bhjy,bxyhd->bijhd", attention.along_x(field.mean(2)), attention.along_y(field.mean(1)), values
    )
    mixed = mixed / (mixed.square().mean((1, 2, 4), keepdim=True) + 1e-2).sqrt()
    torch.testing.assert_close(attention(field), attention.out(mixed.flatten(3)))


def test_the_modulated_model_starts_as_persistence():
    state = torch.randn(2, 16, 24, 1)
    result = built("modulated", Layout(16, 24, 1, 3, "any_time"))(state, Condition(torch.randn(2, 3), torch.ones(2)))
    torch.testing.assert_close(result, state, atol=1e-4, rtol=0)


def test_filters_blur_and_shift_a_wave_as_calculus_says():
    x, y = np.meshgrid(np.arange(32), np.arange(48), indexing="ij")

    def wave(x, y):
        return torch.tensor(np.sin(2 * np.pi * (x / 32 + 2 * y / 48)), dtype=torch.float32)[None, None]

    filters, k2 = Filters(32, 48), 4 * np.pi**2 * (1 / 32**2 + 4 / 48**2)
    blurred = filters(wave(x, y), torch.ones(1)).blurred[:, :, 2]
    torch.testing.assert_close(blurred, wave(x, y) * np.expm1(-k2 * BLURS[2] ** 2 / 2), atol=1e-5, rtol=0)
    shifted = filters.shifted(wave(x, y), torch.tensor([1.3, -5.6]).expand(1, 32, 48, 2))
    torch.testing.assert_close(shifted, wave(x + 1.3, y - 5.6), atol=1e-2, rtol=0)
