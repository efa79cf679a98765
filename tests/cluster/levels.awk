# Judges the samples of scripts/soak. The first third of the run is for filling up. From the second
# to the last, no mean may grow by more than 5%. Means, because disk use saws up and down.
#
# Usage: awk -v connections=N -f levels.awk SAMPLES

function problem(text) {
  print "PROBLEM: " text
  failed = 1
}

function mean(column, third,    row, sum, count) {
  for (row = 0; row < rows; ++row) {
    if (int(3 * row / rows) + 1 != third) continue
    sum += sample[row, column]
    ++count
  }
  return sum / count
}

function peak(column,    row, most) {
  for (row = 0; row < rows; ++row) if (sample[row, column] > most) most = sample[row, column]
  return most
}

function show(column) {
  printf "%-14s%14d%14d%14d%14d\n", column, mean(column, 1), mean(column, 2), mean(column, 3),
    peak(column)
}

BEGIN { rows = 0 }
NR == 1 { columns = split($0, name); next }
{
  for (i = 1; i <= columns; ++i) sample[rows, name[i]] = $i + 0
  ++rows
}

END {
  if (rows < 6) {
    problem("there are too few samples")
    exit 1
  }
  printf "%-14s%14s%14s%14s%14s\n", "", "first third", "second third", "last third", "peak"
  for (i = 2; i <= columns; ++i) show(name[i])
  split("resident_kib descriptors disk_kib", bounded)
  for (i = 1; i in bounded; ++i) {
    if (mean(bounded[i], 3) > 1.05 * mean(bounded[i], 2)) problem(bounded[i] " is still growing")
  }
  if (mean("connections", 3) < connections) problem("the server had too few connections")
  exit failed
}
