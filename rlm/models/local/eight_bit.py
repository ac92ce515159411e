"""Weights in eight bits, for a CPU.

Writing a token means reading every weight, so its speed is that of memory. A quarter of float32's bytes
makes a model of two or three billion parameters both fit a laptop and answer in a tolerable time.
"""

from __future__ import annotations

from typing import Any

import torch

_FEW_TOKENS = 32
"""The count of tokens above which it pays to widen the weights for an ordinary matrix product."""
_KERNEL_STRIDE = 16
_ROWS = 512
"""How many rows are widened at a time, so that the wide copy stays in the processor's cache."""


def shrink(network: Any) -> None:
    """Put the linear layers in eight bits. The rest is bfloat16 where the processor has such arithmetic."""
    for parent in list(network.modules()):
        for name, layer in list(parent.named_children()):
            if type(layer) is torch.nn.Linear and layer.in_features % _KERNEL_STRIDE == 0:
                setattr(parent, name, _Linear(layer))
    kind = torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32
    for parameter in network.parameters():  # Not `network.to`, which would round the positions' frequencies.
        parameter.data = parameter.data.to(kind)


class _Linear(torch.nn.Module):  # type: ignore[misc]
    """A linear layer with 8-bit weights.

    Each output has a scale of its own. PyTorch's kernel for few tokens is fast only in bfloat16.
    """

    def __init__(self, layer: Any) -> None:
        super().__init__()
        weight = layer.weight.detach()
        self.scales = torch.empty(len(weight), dtype=torch.bfloat16)
        self.codes = torch.empty_like(weight, dtype=torch.int8)
        for start in range(0, len(weight), _ROWS):
            rows, codes, scales = (
                whole[start : start + _ROWS] for whole in (weight, self.codes, self.scales)
            )
            scales.copy_((rows.abs().amax(dim=1).float() / 127).clamp(min=1e-12))
            codes.copy_(rows.float().div_(scales[:, None]).round_().clamp_(-127, 127))
        self.bias = layer.bias

    def forward(self, inputs: Any) -> Any:
        tokens = inputs.reshape(-1, inputs.shape[-1]).contiguous()
        if len(tokens) > _FEW_TOKENS:
            parts = [tokens @ rows.to(tokens.dtype).T for rows in self.codes.split(_ROWS)]
            outputs = torch.cat(parts, dim=1).mul_(self.scales)
        else:
            outputs = torch._weight_int8pack_mm(tokens.bfloat16(), self.codes, self.scales).to(tokens.dtype)
        outputs = outputs.reshape(*inputs.shape[:-1], -1)
        return outputs if self.bias is None else outputs + self.bias
