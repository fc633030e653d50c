"""Find beta2 for a Hugging Face `Trainer`, here on a tiny language model that learns to count."""

import tempfile

import torch
from transformers import GPT2Config, GPT2LMHeadModel, PrinterCallback, Trainer, TrainingArguments

import lyapopt

TOKENS = (torch.arange(64)[:, None] + torch.arange(8) * (1 + torch.arange(64)[:, None] % 3)) % 32
ROWS = [{"input_ids": tokens, "labels": tokens} for tokens in TOKENS]


def make_model():
    config = GPT2Config(vocab_size=32, n_positions=8, n_embd=16, n_layer=1, n_head=2, bos_token_id=0, eos_token_id=0)
    return GPT2LMHeadModel(config)


def train(beta2, seed):
    with tempfile.TemporaryDirectory() as folder:
        arguments = TrainingArguments(
            folder,
            adam_beta2=beta2,
            seed=seed,
            logging_steps=2,  # the default, 500, leaves a short run without a curve
            logging_nan_inf_filter=False,  # the default replaces a NaN loss by an average, and hides divergence
            learning_rate=1e-2,
            per_device_train_batch_size=4,
            num_train_epochs=4,
            save_strategy="no",
            report_to="none",
            disable_tqdm=True,
        )
        # With model_init the model is built after the seed is set, so each seed has one start at every beta2.
        trainer = Trainer(model_init=make_model, args=arguments, train_dataset=ROWS[:48], eval_dataset=ROWS[48:])
        trainer.remove_callback(PrinterCallback)
        trainer.train()
        losses = [entry["loss"] for entry in trainer.state.log_history if "loss" in entry]
        return losses, trainer.evaluate()["eval_loss"]


def main(max_runs=12):
    conditions = {"lr": 1e-2, "batch size": 4, "epochs": 4}
    report = lyapopt.find_beta2(train, current=0.999, max_runs=max_runs, conditions=conditions)
    print(report)
    return report


if __name__ == "__main__":
    main()
