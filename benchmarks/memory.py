"""Peak resident memory of each process, in a short run and in one ten times as long."""

from harness import machine, train


def main() -> None:
    train("reacher_ppo", env_steps=2e4, mode="direct")  # so that no measured run compiles
    print(f"{machine()}\n\n| Run | Env steps | Peak MB |\n|---|---|---|")
    for mode in ("direct", "lockstep"):
        for env_steps in (200_000, 2_000_000):
            peaks = train("reacher_ppo", watch_memory=True, mode=mode, env_steps=env_steps)[
                "peak_mb"
            ]
            shown = ", ".join(f"{name} {peak:.0f}" for name, peak in peaks.items())
            print(f"| reacher_ppo, {mode} | {env_steps:,} | {shown} |", flush=True)


if __name__ == "__main__":
    main()
