"""A Lightning module. The data come as one batch, because a line search needs a fixed objective."""

import lightning
import torch

import lyapopt.torch


class Surrogate(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.network = torch.nn.Sequential(torch.nn.Linear(2, 32), torch.nn.Tanh(), torch.nn.Linear(32, 1))

    def training_step(self, batch, index):
        inputs, targets = batch
        return torch.nn.functional.mse_loss(self.network(inputs), targets)

    def configure_optimizers(self):
        return lyapopt.torch.QuasiNewton(self.network)


def main(epochs=20):
    torch.manual_seed(0)
    inputs = 2 * torch.rand(500, 2) - 1
    targets = torch.sin(3 * inputs[:, :1]) * inputs[:, 1:]
    trainer = lightning.Trainer(max_epochs=epochs, logger=False, enable_checkpointing=False)
    trainer.fit(Surrogate(), torch.utils.data.DataLoader([(inputs, targets)], batch_size=None))
    loss = trainer.optimizers[0].loss
    print(f"loss {loss:.1e}")
    return loss


if __name__ == "__main__":
    main()
