import random

import pytest

from rlm_kernels.errors import KernelError
from rlm_kernels.remote import stream
from rlm_kernels.remote.stream import Envelope, Stream


@pytest.mark.parametrize("seed", range(20))
def test_letters_arrive_once_and_in_order_though_packets_are_lost_repeated_and_late(seed, monkeypatch):
    monkeypatch.setattr(stream, "PACKET_BYTES", 50)
    monkeypatch.setattr(stream, "_WINDOW_BYTES", 400)
    chance = random.Random(seed)
    ends, sent, arrived, late = (Stream(), Stream()), ([], []), ([], []), ([], [])
    for turn in range(800):
        side, stormy = turn % 2, turn < 300
        if stormy and chance.random() < 0.5:
            sent[side].append(Envelope("call", turn, {"é": turn}, chance.randbytes(chance.randrange(200))))
            ends[side].post(sent[side][-1])
        for packet in list(ends[side].packets(beat=turn % 10 < 2)):
            late[side].append(packet)
            copies = chance.choice([[], [packet], [packet], [packet, chance.choice(late[side])]])
            for head, data in copies if stormy else [packet]:
                arrived[side].extend(ends[1 - side].accept(head, data))
    assert arrived == sent


def test_a_sender_waits_for_acknowledgement_instead_of_flooding_the_server():
    sender = Stream()
    sender.post(Envelope("answer", data=bytes(30 * 2**20)))
    sizes = [len(data) for _, data in sender.packets()]
    assert (max(sizes), sum(sizes)) == (2**20, 8 * 2**20)
    assert not list(sender.packets())


def test_an_oversized_letter_is_refused_before_it_is_held():
    with pytest.raises(KernelError, match="too large"):
        Stream().accept({"at": 0, "received": 0, "again": False}, b"\0\0\0\1" + (2**40).to_bytes(8))
