import torch
from torch.utils._python_dispatch import TorchDispatchMode

from deblurkit.training import optimisers


class ProductTypes(TorchDispatchMode):
    seen = frozenset()

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        if func.overloadpacket.__name__.endswith("mm"):
            self.seen |= {args[-1].dtype}
        return func(*args, **kwargs or {})


def test_muon_multiplies_in_float32_where_bfloat16_is_slow_and_takes_the_same_step(monkeypatch):
    monkeypatch.setattr(optimisers, "has_fast_bfloat16", lambda device: False)
    weight = torch.zeros(16, 16, 3, 3).contiguous(memory_format=torch.channels_last)
    weight.grad, matrix = torch.randn_like(weight), torch.zeros(16, 144)
    matrix.grad = optimisers.as_matrix(weight.grad).clone()
    torch.optim.Muon([matrix], lr=1).step()

    with ProductTypes() as products:
        optimisers.ConvMuon([weight], lr=1).step()
    assert products.seen == {torch.float32}
    assert torch.dist(optimisers.as_matrix(weight), matrix) < 0.03 * matrix.norm()
