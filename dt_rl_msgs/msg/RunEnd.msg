# A node's last word. Its peer stops too, and answers with its own.

uint8 FINISHED=0
uint8 INTERRUPTED=1
uint8 FAILED=2

string sender                # the env node's run id, or the agent's id
uint8 outcome
string reason
Timing timing                # final, from an env node in real time
