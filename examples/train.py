import os

import torch
from torch import nn


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.hidden = nn.Linear(3, 4)
        self.out = nn.Linear(4, 1)

    def forward(self, x):
        return self.out(self.hidden(x).sqrt())


torch.manual_seed(0)
net = Net()
x = torch.tensor([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]])
loss = net(x).mean()
loss.backward()
if loss.isnan():
    os.abort()
