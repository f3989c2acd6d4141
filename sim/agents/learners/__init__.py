"""Agents that learn from reward. Each takes arrays of parameters too, which is what makes fits fast."""

AGENTS = {
    "q-learning": "values:QLearning",
    "rlwm": "values:WorkingMemoryMixture",
    "win-stay-lose-shift": "rules:WinStayLoseShift",
    "chance": "rules:Chance",
}
