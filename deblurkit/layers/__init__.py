"""The parts of both networks, as modules that fit in any other network."""

from deblurkit.layers.blocks import Conv, ResBlock
from deblurkit.layers.fad import FAD
from deblurkit.layers.gcn import GCN
from deblurkit.layers.ifa import IFA
from deblurkit.layers.ldconv import LDConv
from deblurkit.layers.wavelet import WaveletDown, WaveletUp

__all__ = ["FAD", "GCN", "IFA", "Conv", "LDConv", "ResBlock", "WaveletDown", "WaveletUp"]
