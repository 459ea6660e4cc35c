"""LDAM_reg as one would write it in PyTorch: one model, autograd, the default Adam."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from fairpipe.evaluation.metrics import count_table, macro_f1
from fairpipe.training.devices import on_device
from fairpipe.training.problem import Problem, TrainingParams


class _CosineHead(nn.Module):
    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.hidden = nn.Linear(width, hidden)
        self.classes = nn.Parameter(functional.normalize(torch.rand(2, hidden) * 2 - 1))

    def forward(self, features: Tensor) -> Tensor:
        hidden = functional.normalize(self.hidden(features).tanh())
        return hidden @ functional.normalize(self.classes).T


def train_one(problem: Problem, job: tuple[float, TrainingParams, str]) -> float:
    """The best dev macro-F1, for a job of ρ, the training params and a device."""
    rho, training, device = job
    features = on_device(problem.train.features, torch.float32, device)
    labels = on_device(problem.train.labels, torch.int64, device)
    groups = on_device(problem.train.groups, torch.int64, device)
    dev_features = on_device(problem.dev.features, torch.float32, device)
    model = _CosineHead(problem.width, training.hidden).to(device)
    optimiser = torch.optim.Adam(model.parameters(), lr=training.learning_rate)
    sizes = labels.bincount()
    margins = 0.5 * (sizes.min() / sizes) ** 0.25
    best, dev = 0.0, problem.dev
    for _ in range(training.epochs):
        for rows in torch.randperm(len(labels), device=device).split(training.batch_size):
            y, g, cosines = labels[rows], groups[rows], model(features[rows])
            loss = functional.cross_entropy(cosines - functional.one_hot(y, 2) * margins, y)
            probabilities = cosines.softmax(dim=1)
            for label in (0, 1):
                own, own_groups = probabilities[y == label, label], g[y == label]
                for group in (0, 1):
                    cell = own[own_groups == group]
                    if len(cell):
                        loss = loss + rho * (own.mean() - cell.mean()) ** 2 / 2
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
        with torch.no_grad():
            predictions = model(dev_features).argmax(dim=1).cpu().numpy()
        best = max(best, float(macro_f1(count_table(dev.labels, dev.groups, predictions, (2, 2)))))
    return best
