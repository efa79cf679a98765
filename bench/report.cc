#include "bench/report.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>

namespace baton::bench {
namespace {

using Json = nlohmann::ordered_json;

double Microseconds(std::uint64_t duration_ns) { return static_cast<double>(duration_ns) / 1000; }

double Rate(const Score& score, Seconds measured) {
  if (measured.count() <= 0) return 0;
  return std::round(10 * static_cast<double>(score.measured_commits) / measured.count()) / 10;
}

double KeyRate(const Report& report) {
  return std::round(Rate(report.Total(), report.measured) *
                    static_cast<double>(report.keys_per_commit));
}

// Paced clients are left out: they are slow on purpose.
std::uint64_t ClientCommitsMin(const Report& report) {
  std::uint64_t least = std::numeric_limits<std::uint64_t>::max();
  for (const RoleScore& part : report.roles) {
    if (!part.role.paced()) least = std::min(least, part.client_commits_min);
  }
  return least;
}

std::string_view StateOf(const SnapshotVerdict& snapshot) {
  if (snapshot.changed) return "changed";
  return snapshot.given_up.ok() ? "held" : "given up";
}

void AddScore(Json& json, const Score& score, std::uint64_t client_commits_min, Seconds measured) {
  json["commits"] = score.commits;
  json["commits_per_s"] = Rate(score, measured);
  json["retries"] = score.retries;
  json["retries_max"] = score.retries_max;
  json["errors"] = score.errors;
  json["p50_us"] = Microseconds(score.latency_ns.Quantile(0.5));
  json["p99_us"] = Microseconds(score.latency_ns.Quantile(0.99));
  json["max_us"] = Microseconds(score.latency_ns.max());
  json["client_commits_min"] = client_commits_min;
}

std::string FormatRow(std::string_view name, const Score& score, Seconds measured) {
  return fmt::format(
      "{:<9}{:>12.1f}{:>11}{:>9}{:>8}{:>11.1f}{:>11.1f}{:>11.1f}\n", name, Rate(score, measured),
      score.commits, score.retries, score.errors, Microseconds(score.latency_ns.Quantile(0.5)),
      Microseconds(score.latency_ns.Quantile(0.99)), Microseconds(score.latency_ns.max()));
}

}  // namespace

Score Report::Total() const {
  Score total;
  for (const RoleScore& part : roles) {
    total.Merge(part.score);
    total.latency_ns.Merge(part.score.latency_ns);
  }
  return total;
}

std::vector<std::string> Report::Problems() const {
  std::vector<std::string> problems;
  if (interrupted) problems.emplace_back("the run was interrupted");
  if (const Score total = Total(); total.errors != 0) {
    problems.push_back(fmt::format("{} of the transactions failed, one with {}", total.errors,
                                   total.error.ToString()));
  }
  for (const Check& check : checks) {
    if (check.passed()) continue;
    problems.push_back(fmt::format("check \"{}\" failed: expected {}, found {}", check.name,
                                   check.expected, check.found));
  }
  if (snapshot && snapshot->changed) {
    problems.emplace_back("the open snapshot read something else the second time");
  }
  if (!aftermath.ok()) problems.push_back("could not check the run: " + aftermath.ToString());
  return problems;
}

std::string FormatJson(const Options& options, const Report& report) {
  Json json;
  json["workload"] = options.workload;
  json["ok"] = report.Problems().empty();
  json["clients"] = options.clients;
  json["connections"] = options.embedded ? 0 : options.connections;
  json["seconds"] = report.measured.count();
  AddScore(json, report.Total(), ClientCommitsMin(report), report.measured);
  if (report.keys_per_commit != 0) json["keys_per_s"] = KeyRate(report);
  for (const auto& [name, growth] : report.growth) json[name] = growth;
  for (const auto& [name, figure] : report.background) json[name] = figure;

  if (report.roles.size() > 1) {
    for (const RoleScore& part : report.roles) {
      Json& role = json["roles"][std::string(part.role.name)];
      role["clients"] = part.role.clients;
      AddScore(role, part.score, part.client_commits_min, report.measured);
    }
  }
  json["checks"] = Json::object();
  for (const Check& check : report.checks) {
    json["checks"][std::string(check.name)] = {{"expected", check.expected},
                                               {"found", check.found}};
  }
  if (report.snapshot) json["open_snapshot"] = StateOf(*report.snapshot);
  return json.dump() + '\n';
}

std::string FormatText(const Options& options, const Report& report) {
  const std::string where =
      options.embedded ? "embedded"
                       : fmt::format("connections {} to {}", options.connections, options.address);
  std::string text = fmt::format("{}: clients {}, {}, {:.1f} s\n\n", options.workload,
                                 options.clients, where, report.measured.count());
  text += fmt::format("{:<9}{:>12}{:>11}{:>9}{:>8}{:>11}{:>11}{:>11}\n", "", "commits/s", "commits",
                      "retries", "errors", "p50 us", "p99 us", "max us");
  if (report.roles.size() > 1) {
    for (const RoleScore& part : report.roles) {
      text += FormatRow(part.role.name, part.score, report.measured);
    }
  }
  const Score total = report.Total();
  text += FormatRow("total", total, report.measured) + '\n';

  const auto add_line = [&text](std::string_view name, const auto& value) {
    text += fmt::format("{:<24}{}\n", name, value);
  };
  if (report.keys_per_commit != 0) add_line("keys_per_s", KeyRate(report));
  add_line("retries_max", total.retries_max);
  add_line("client_commits_min", ClientCommitsMin(report));
  for (const auto& [name, growth] : report.growth) add_line(name, growth);
  for (const auto& [name, figure] : report.background) add_line(name, figure);
  for (const Check& check : report.checks) {
    add_line(check.name, fmt::format("{} ({})", check.found, check.passed() ? "right" : "WRONG"));
  }
  if (report.snapshot) add_line("open_snapshot", StateOf(*report.snapshot));
  return text;
}

}  // namespace baton::bench
