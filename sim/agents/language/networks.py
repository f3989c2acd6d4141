"""One face for the networks that agents run: tokens in, every layer and the head's input out."""

import inspect
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor, nn
from transformers.activations import NewGELUActivation

from .head import Head, WholeHead
from .hub import load_weights
from .products import reroute

_BATCH_TOKENS = 1024
_BATCH_PADDING = 64  # about what one more pass over the weights costs, in tokens


Places = tuple[np.ndarray, np.ndarray]  # tokens of a batch, by sequence and by place in it


class States(NamedTuple):
    """A network's response to a batch. Each tensor is (batch, tokens, width)."""

    layers: dict[str, Tensor]
    head_input: Tensor | None


class Network(Protocol):
    layer_names: tuple[str, ...]
    head: Head | None

    def run(
        self, ids: Tensor, mask: Tensor, final_norm: bool = False, wanted: Places | None = None
    ) -> States: ...


def name_layers(blocks: int) -> tuple[str, ...]:
    return ("embedding", *(f"block{block}" for block in range(blocks)))


def batches(sequences: Sequence[np.ndarray], device: str) -> Iterator[tuple[list[int], Tensor, Tensor]]:
    """Sequences of similar length together: their indices, their ids padded on the right, and the mask."""
    order = sorted(range(len(sequences)), key=lambda index: -len(sequences[index]))
    done = 0
    while done < len(order):
        longest = len(sequences[order[done]])
        members = order[done : done + max(1, _BATCH_TOKENS // longest)]
        lengths = np.array([len(sequences[index]) for index in members])
        lengths = lengths[(longest - lengths).cumsum() <= _BATCH_PADDING]
        members = members[: len(lengths)]
        mask = np.arange(longest) < lengths[:, None]
        ids = np.zeros(mask.shape, dtype=np.int64)
        ids[mask] = np.concatenate([sequences[index] for index in members])
        yield members, torch.from_numpy(ids).to(device), torch.from_numpy(mask).long().to(device)
        done += len(members)


class Transformer:
    """A Hugging Face model. A probe of a few tokens finds its final norm, its head and its direction.

    Asking the model, and not a table of architectures, keeps this right for ones that we have not seen.
    """

    def __init__(self, module: Any, device: str, with_head: bool) -> None:
        self.module = module.eval().requires_grad_(False).to(device)
        self.module.config.use_cache = False
        _fuse_activations(module)
        reroute(module)
        self._linear = module.get_output_embeddings() if with_head else None
        self._probe = torch.arange(10, 14, device=device)[None]
        with torch.inference_mode():
            self._norm, self._lacks_embedding = self._find_final_norm()
            self.layer_names = name_layers(len(self._call(self._probe).hidden_states) - 1)
            self._last_mlp = _find_mlp(module, block=len(self.layer_names) - 2)
            self.head = self._find_head() if with_head else None
            self.causal = self._is_causal()

    def last_layer_is(self, final_norm: bool) -> str:
        """Where the last layer is taken: "before" or "after" the final norm, or "none" if there is none."""
        return "none" if self._norm is None else "after" if final_norm else "before"

    @torch.inference_mode()
    def run(
        self, ids: Tensor, mask: Tensor, final_norm: bool = False, wanted: Places | None = None
    ) -> States:
        """Run a batch. The last layer is taken before the final norm, unless `final_norm`.

        Given `wanted`, the last layer is right at those tokens only.
        """
        seen: dict[str, Tensor] = {}

        def skip_head(_: nn.Module, inputs: tuple[Tensor, ...]) -> Tensor:
            seen["head"] = inputs[0]
            return inputs[0][:, :0]

        with ExitStack() as hooks:
            if self._linear is not None:
                hooks.enter_context(self._linear.register_forward_pre_hook(skip_head))
            if self._norm is not None and not final_norm:
                hooks.enter_context(self._norm.register_forward_pre_hook(lambda _, x: seen.update(last=x[0])))
            if self._last_mlp is not None and wanted is not None and 2 * len(wanted[0]) < ids.numel():
                hooks.enter_context(_only_at(self._last_mlp, wanted, ids.shape))
            states = list(self._call(ids, mask).hidden_states)
        if self._lacks_embedding:
            states = [self.module.get_input_embeddings()(ids), *states[:-2], states[-1]]
        states[-1] = seen.get("last", states[-1])
        return States(dict(zip(self.layer_names, states, strict=True)), seen.get("head"))

    def _is_causal(self) -> bool:
        """Whether changing the last token leaves the states before it as they were."""
        changed = self._probe.clone()
        changed[0, -1] += 1
        first, second = (self._call(ids).hidden_states[-1][0, :-1] for ids in (self._probe, changed))
        return bool((first - second).abs().max() <= 1e-5 * first.abs().max())

    def _call(self, ids: Tensor, mask: Tensor | None = None) -> Any:
        mask = torch.ones_like(ids) if mask is None else mask
        return self.module(input_ids=ids, attention_mask=mask, output_hidden_states=True)

    def _find_final_norm(self) -> tuple[nn.Module | None, bool]:
        """The norm after the last block, and whether the model lists no state before its first block."""
        calls = []
        with ExitStack() as hooks:
            for name, module in self.module.named_modules():
                in_block = any(part.isdigit() for part in name.split("."))
                if "Norm" in type(module).__name__ and not in_block:
                    hooks.enter_context(module.register_forward_hook(lambda *call: calls.append(call)))
            states = self._call(self._probe).hidden_states
        for module, inputs, output in calls:
            if torch.equal(output, states[-1]):
                return module, torch.equal(inputs[0], states[-2])
        return None, False

    def _find_head(self) -> Head:
        assert self._linear is not None
        states = self.run(self._probe, torch.ones_like(self._probe)).head_input
        if torch.allclose(self._linear(states), self._call(self._probe).logits, rtol=1e-6, atol=1e-6):
            return Head(self._linear)
        return WholeHead(self._linear, self._own_logits)

    def _own_logits(self, states: Tensor) -> Tensor:
        assert self._linear is not None
        with self._linear.register_forward_pre_hook(lambda *_: states[None]):
            return self._call(self._probe[:, :1]).logits[0]


def _find_mlp(model: nn.Module, block: int) -> nn.Module | None:
    """A block's feed-forward part, if it is the plain kind that maps each token's state on its own."""
    for name, module in model.named_modules():
        if name.endswith(f".{block}.mlp") and type(module).__name__.endswith("MLP"):
            plain = len(inspect.signature(module.forward).parameters) == 1 and not hasattr(module, "experts")
            return module if plain else None
    return None


@contextmanager
def _only_at(mlp: nn.Module, wanted: Places, shape: torch.Size) -> Iterator[None]:
    """Run the last block's MLP on the wanted tokens alone, since no other token depends on its output."""

    def spread(_: nn.Module, __: object, output: Tensor) -> Tensor:
        full = output.new_zeros(*shape, output.shape[-1])
        full[wanted] = output[0]
        return full

    with mlp.register_forward_pre_hook(lambda _, x: x[0][wanted][None]), mlp.register_forward_hook(spread):
        yield


def _fuse_activations(module: nn.Module) -> None:
    """GPT-2 and ALBERT spell their GELU out in eight passes over memory. Torch has it in one."""
    for parent in list(module.modules()):
        for name, child in parent.named_children():
            if isinstance(child, NewGELUActivation):
                setattr(parent, name, nn.GELU(approximate="tanh"))


@lru_cache(maxsize=1)  # subjects share a model, and a study of many models holds one at a time
def load_transformer(
    model: str, revision: str | None, auto_class: str, seed: int | None, device: str
) -> Transformer:
    """The trained model or, given a seed, an untrained one. Of an encoder-decoder, only the encoder."""
    module = load_weights(model, revision, auto_class, seed)
    with_head = auto_class != "AutoModel"
    if module.config.is_encoder_decoder and not with_head:
        module = module.get_encoder()
    return Transformer(module, device, with_head)
