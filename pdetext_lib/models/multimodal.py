"""The paper's multimodal block (Lorsung and Barati Farimani, arXiv 2410.01137): text queries attend to patches."""

from torch import Tensor, nn
from torch.nn import functional as F

from pdetext_lib.models.backbone import Layout

KERNEL, STRIDE, WIDE = 8, 4, 128


class MultimodalBlock(nn.Module):
    """Adds what the text finds in a (batch, x, y, width) field back to that field."""

    def __init__(self, layout: Layout, width: int, heads: int) -> None:
        super().__init__()
        self.extra = [max(KERNEL - size, -size % STRIDE) for size in (layout.x, layout.y)]
        self.patches = [
            (size + extra - KERNEL) // STRIDE + 1 for size, extra in zip((layout.x, layout.y), self.extra, strict=True)
        ]
        count = self.patches[0] * self.patches[1]
        self.to_patches = nn.Conv2d(width, width, KERNEL, STRIDE)
        self.from_text = nn.Linear(layout.text_width, count)
        self.per_patch = nn.Sequential(nn.GELU(), nn.Linear(count, count))
        self.widen = nn.Linear(1, width)
        self.attention = nn.MultiheadAttention(width, heads, batch_first=True)
        self.to_grid = nn.ConvTranspose2d(width, width, KERNEL, STRIDE)
        self.mix = nn.Sequential(
            nn.Linear(width, WIDE), nn.GELU(), nn.Linear(WIDE, WIDE), nn.GELU(), nn.Linear(WIDE, width)
        )

    def forward(self, field: Tensor, text: Tensor) -> Tensor:
        padded = F.pad(field, (0, 0, 0, self.extra[1], 0, self.extra[0])) if any(self.extra) else field
        patches = self.to_patches(padded.permute(0, 3, 1, 2)).permute(0, 2, 3, 1).flatten(1, 2)
        queries = self.widen(self.per_patch(self.from_text(text))[..., None])
        found = self.attention(queries, patches, patches, need_weights=False)[0].unflatten(1, self.patches)
        grid = self.to_grid(found.contiguous().permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
        return field + self.mix(grid[:, : field.shape[1], : field.shape[2]])
