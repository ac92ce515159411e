"""Greedy generation with transformers. Importing this takes seconds."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from inspect import signature
from itertools import takewhile
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from rlm.errors import InputError
from rlm.models.local import eight_bit
from rlm.models.protocol import Completion, ContextOverflow, Message, ModelInfo
from rlm.models.replies import step_is_whole, without_thinking
from rlm.models.watching import Activity
from rlm.models.wire import encodable

# Prompt tokens in each forward pass. A cancel waits for one pass, and smaller ones waste the CPU.
_CPU_CHUNK = 256
_GPU_CHUNK = 2048
# One for the conversation and one for the sub-calls between its steps.
_CACHES = 2
_LARGE_PARAMETERS = 2e9


@dataclass(eq=False)
class _Cache:
    """Tokens that the network has read, and its keys and values for them."""

    tokens: list[int] = field(default_factory=list)
    state: Any = None

    def shared_with(self, prompt: list[int]) -> int:
        # The last token is always read again, since its logits are not kept.
        pairs = zip(self.tokens, prompt[:-1], strict=False)
        return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], pairs))

    def rewind(self, length: int) -> None:
        surplus = len(self.tokens) - length
        if not surplus:
            return
        # Sliding-window and recurrent layers have already forgotten what we would go back to.
        layers = getattr(self.state, "layers", None)
        if length and layers and all(type(layer).__name__ == "DynamicLayer" for layer in layers):
            self.state.crop(-surplus)
            del self.tokens[length:]
        else:
            self.tokens, self.state = [], None


@dataclass(frozen=True)
class Call:
    messages: Sequence[Message]
    info: ModelInfo
    thinks: bool | None
    """Whether the model thinks before it replies. None leaves that to the chat template."""
    active: Callable[[Activity], object]
    wants_step: bool
    stop: threading.Event = field(default_factory=threading.Event)
    """An event that abandons the call after the current forward pass."""


class Generator:
    """One model's weights. Calls run one at a time, in order of arrival."""

    def __init__(self, source: str) -> None:
        self._tokenizer = AutoTokenizer.from_pretrained(source, trust_remote_code=False)
        if not self._tokenizer.chat_template:
            raise InputError(f"{source!r} has no chat template. Choose a chat or instruct model.")
        gpu = torch.cuda.is_available()
        network = AutoModelForCausalLM.from_pretrained(source, dtype="auto", trust_remote_code=False)
        self.parameters: int = network.num_parameters()
        if not gpu and self.parameters > _LARGE_PARAMETERS:
            eight_bit.shrink(network)
        elif not gpu:
            network.float()  # Most CPUs have no fast half-precision arithmetic.
        self._network = network.to("cuda" if gpu else "cpu").eval()
        self._chunk = _GPU_CHUNK if gpu else _CPU_CHUNK
        ends = network.generation_config.eos_token_id
        self._ends = {self._tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])}
        accepted = signature(network.forward).parameters
        self._forward_options = {"logits_to_keep": 1} if "logits_to_keep" in accepted else {}
        # Renamed in the course of transformers 5.
        self._state_name = "cache" if "cache" in accepted else "past_key_values"
        self._caches = [_Cache() for _ in range(_CACHES)]
        self._worker = ThreadPoolExecutor(1, thread_name_prefix="rlm-local")
        config = network.config.get_text_config()
        self.context_window: int | None = getattr(config, "max_position_embeddings", None)

    def count_tokens(self, text: str) -> int:
        return len(self._encode(text))

    def submit(self, call: Call) -> Future[Completion]:
        return self._worker.submit(self._complete, call)

    def _encode(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(encodable(text), add_special_tokens=False, verbose=False))

    def _complete(self, call: Call) -> Completion:
        info, chat = (
            call.info,
            [{"role": message.role, "content": message.content} for message in call.messages],
        )
        # Templates know the switch by either name, and ignore the other.
        switch = {} if call.thinks is None else dict.fromkeys(("thinking", "enable_thinking"), call.thinks)
        rendered = self._tokenizer.apply_chat_template(
            chat, add_generation_prompt=True, tokenize=False, **switch
        )
        prompt = self._encode(rendered)
        if info.context_window and len(prompt) + info.max_output_tokens > info.context_window:
            raise ContextOverflow(
                f"The prompt is too long for {info.name}: {len(prompt):,} tokens, with "
                f"{info.max_output_tokens:,} kept for the reply, in a window of {info.context_window:,}."
            )
        cache = self._cache_for(prompt)
        reused = len(cache.tokens)
        # Some templates open the reasoning themselves, and code drafted there is not the step.
        lead = "<think>" if rendered.rstrip().endswith("<think>") else ""
        written: list[int] = []
        unread, text, ended = prompt[reused:], lead, False
        while not ended and len(written) < info.max_output_tokens:
            written.append(self._next_token(cache, unread, call.stop))
            unread = written[-1:]
            text = lead + self._tokenizer.decode(
                written, skip_special_tokens=True, clean_up_tokenization_spaces=False
            )
            ended = written[-1] in self._ends or (call.wants_step and step_is_whole(text))
            call.active("writing" if without_thinking(text) else "thinking")
        return Completion(text, len(prompt), len(written), reused, dollars=0.0, cut=not ended)

    def _cache_for(self, prompt: list[int]) -> _Cache:
        """The cache that saves the most reading, unless it would lose far more than it saves."""
        best = max(self._caches, key=lambda cache: cache.shared_with(prompt))
        if 2 * best.shared_with(prompt) < min(len(prompt), len(best.tokens)) or not best.shared_with(prompt):
            best = self._caches[0]
        self._caches.remove(best)
        self._caches.append(best)
        best.rewind(best.shared_with(prompt))
        return best

    def _next_token(self, cache: _Cache, unread: list[int], stop: threading.Event) -> int:
        for start in range(0, len(unread), self._chunk):
            if stop.is_set():
                raise CancelledError
            chunk = unread[start : start + self._chunk]
            # The state changes in place, so a pass that fails must leave the cache empty.
            tokens, state, cache.tokens, cache.state = cache.tokens, cache.state, [], None
            with torch.inference_mode():
                ids = torch.tensor([chunk], device=self._network.device)
                output = self._network(
                    ids, use_cache=True, **{self._state_name: state}, **self._forward_options
                )
            cache.tokens, cache.state = tokens + chunk, output[self._state_name]
        return int(output.logits[0, -1].argmax())
