"""The two networks of StarGAN (Choi et al., 2018). A shape is (channels, height, width)."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class Generator(nn.Module):
    """G(x, d, d'), for images in [-1, 1] whose sides are multiples of 4."""

    def __init__(
        self, shape: tuple[int, ...], domains: int, *, channels: int, residual_blocks: int
    ) -> None:
        super().__init__()
        self.domains = domains
        colours, narrow, middle, wide = shape[0], channels, 2 * channels, 4 * channels
        self.layers = nn.Sequential(
            *_activated(nn.Conv2d(colours + 2 * domains, narrow, 7, padding=3, bias=False)),
            *_activated(nn.Conv2d(narrow, middle, 4, stride=2, padding=1, bias=False)),
            *_activated(nn.Conv2d(middle, wide, 4, stride=2, padding=1, bias=False)),
            *(ResidualBlock(wide) for _ in range(residual_blocks)),
            *_activated(nn.ConvTranspose2d(wide, middle, 4, stride=2, padding=1, bias=False)),
            *_activated(nn.ConvTranspose2d(middle, narrow, 4, stride=2, padding=1, bias=False)),
            nn.Conv2d(narrow, colours, 7, padding=3, bias=False),
            nn.Tanh(),
        )

    def forward(self, x: Tensor, source: Tensor, target: Tensor) -> Tensor:
        route = torch.cat([F.one_hot(source, self.domains), F.one_hot(target, self.domains)], 1)
        maps = route.to(x.dtype)[:, :, None, None].expand(-1, -1, *x.shape[2:])
        return self.layers(torch.cat([x, maps], 1).contiguous(memory_format=torch.channels_last))


class ResidualBlock(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            *_activated(nn.Conv2d(channels, channels, 3, padding=1, bias=False)),
            nn.Conv2d(channels, channels, 3, padding=1, bias=False),
            nn.GroupNorm(channels, channels),
        )

    def forward(self, x: Tensor) -> Tensor:
        return x + self.layers(x)


class Critic(nn.Module):
    """How real each image looks, averaged over its patches, and the logits of its domain."""

    def __init__(self, shape: tuple[int, ...], domains: int, *, channels: int, layers: int) -> None:
        super().__init__()
        incoming, height, width = shape
        layers = min(layers, min(height, width).bit_length() - 1)  # each one halves the image
        self.layers = nn.Sequential()
        for outgoing in (channels * 2**layer for layer in range(layers)):
            self.layers.append(nn.Conv2d(incoming, outgoing, 4, stride=2, padding=1))
            self.layers.append(nn.LeakyReLU(0.01))
            incoming = outgoing
        self.realness = nn.Conv2d(incoming, 1, 3, padding=1, bias=False)
        self.domain = nn.Conv2d(incoming, domains, (height >> layers, width >> layers), bias=False)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        features = self.layers(x.contiguous(memory_format=torch.channels_last))
        return self.realness(features).mean((1, 2, 3)), self.domain(features).flatten(1)


def _activated(convolution: nn.Conv2d | nn.ConvTranspose2d) -> list[nn.Module]:
    channels = convolution.out_channels
    return [convolution, nn.GroupNorm(channels, channels), nn.ReLU()]
