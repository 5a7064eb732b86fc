"""Results as a notebook wants them: tables for pandas, figures to restyle, and a sweep."""

import bandwise

comparison = bandwise.compare("urllc", ["greedy", "sff", "least-slack"], episodes=8, steps=5000)
print(comparison.to_pandas().query("metric == 'loss'"))
print("greedy minus sff, paired:", comparison.difference("greedy", "sff"))

figure = bandwise.figures(comparison)["headline"]
figure.axes[0].set_title("Load 0.86")
figure.savefig("loss.pdf")

grid = bandwise.sweep("urllc", {"load": [0.5, 0.7, 0.9]}, policies=["greedy", "sff"], episodes=8, steps=5000, jobs=1)
print(grid.to_pandas().query("metric == 'loss'").pivot(index="load", columns="policy", values="mean"))
