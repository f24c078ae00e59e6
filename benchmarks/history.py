"""Measure SAC's loss from a two-cycle action delay on Reacher, and how much `history` recovers."""

from statistics import fmean

from harness import train

SAC = {"hidden_sizes": "[64,64]", "minibatch_size": 64, "learning_rate": 0.001, "warmup_time": 16}
CASES = {
    "no delay": {},
    "action_delay:=0.032": {"action_delay": 0.032},
    "and history:=2": {"action_delay": 0.032, "history": 2},
}

if __name__ == "__main__":
    print("| | Final return | Seeds 0 to 2 |\n|---|---|---|")
    for name, given in CASES.items():
        options = SAC | given | {"mode": "direct", "duration": 600, "normalize": True}
        runs = [train("reacher_sac", seed=seed, **options)["final_return"] for seed in range(3)]
        print(f"| {name} | {fmean(runs):.1f} | {', '.join(f'{x:.1f}' for x in runs)} |", flush=True)
