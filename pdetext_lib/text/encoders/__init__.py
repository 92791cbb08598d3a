"""Text encoders, by name."""

from pdetext_lib.text.encoders.captions import Captions
from pdetext_lib.text.encoders.digits import B1999, FP15, P10, P1000
from pdetext_lib.text.encoders.encoder import Encoder, NoText
from pdetext_lib.text.encoders.frozen import Constant, Llm, Sentence, Tokenizer
from pdetext_lib.text.encoders.lora import Lora
from pdetext_lib.text.encoders.prototype import Prototype
from pdetext_lib.text.encoders.values import Numeric, Parameters
from pdetext_lib.text.encoders.xval import XVal

ENCODERS: dict[str, type[Encoder]] = {
    "none": NoText,
    "constant": Constant,
    "sentence": Sentence,
    "llm": Llm,
    "tokenizer": Tokenizer,
    "lora": Lora,
    "numeric": Numeric,
    "parameters": Parameters,
    "captions": Captions,
    "xval": XVal,
    "p10": P10,
    "p1000": P1000,
    "b1999": B1999,
    "fp15": FP15,
    "prototype": Prototype,
}
