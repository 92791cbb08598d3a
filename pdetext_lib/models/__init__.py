"""Backbones, by name. Tensors in, tensors out."""

from pdetext_lib.models.backbone import Backbone
from pdetext_lib.models.deeponet import DeepOnet
from pdetext_lib.models.fno import Fno
from pdetext_lib.models.hopping.backbone import General
from pdetext_lib.models.modulated import Modulated
from pdetext_lib.models.paper import FactFormer
from pdetext_lib.models.paper_v1 import SimplifiedFactFormer

BACKBONES: dict[str, type[Backbone]] = {
    "paper": FactFormer,
    "modulated": Modulated,
    "general": General,
    "fno": Fno,
    "deeponet": DeepOnet,
    "paper_v1": SimplifiedFactFormer,
}
