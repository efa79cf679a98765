#pragma once

// The kinds of setting, as CLI11 options. Each refuses a bad value under the setting's name.

#include <CLI/CLI.hpp>
#include <algorithm>
#include <chrono>
#include <cstdint>
#include <map>
#include <string>

#include "base/file_system.h"
#include "base/units.h"

namespace baton::server {

template <typename T>
T Parsed(const std::string& name, Result<T> parsed) {
  if (!parsed.ok()) throw CLI::ValidationError(name, parsed.status().message());
  return *parsed;
}

// How amounts of one kind are read and spelled.
template <typename T>
struct AmountType {
  const char* name;
  Result<T> (*parse)(std::string_view);
  std::string (*format)(T);
  T least;
  T most;

  AmountType From(T lowest, T highest) const { return {name, parse, format, lowest, highest}; }
};

inline constexpr AmountType<std::uint64_t> kSize{"SIZE", ParseSize, FormatSize, 1, 1ULL << 50};
inline constexpr AmountType<std::chrono::milliseconds> kDuration{
    "DURATION", ParseDuration, FormatDuration, std::chrono::milliseconds(1), kDurationMax};
inline constexpr AmountType<std::uint64_t> kNumber{
    "N",
    [](std::string_view text) -> Result<std::uint64_t> {
      const Result<std::int64_t> number = ParseInteger(text);
      if (!number.ok()) return number.status();
      return static_cast<std::uint64_t>(*number);  // A negative one comes out as too large.
    },
    [](std::uint64_t number) { return std::to_string(number); }, 1, 1'000'000'000};

template <typename T>
CLI::Option* AddAmount(CLI::App& app, const std::string& name, T& target, const AmountType<T>& type,
                       const std::string& help) {
  const auto set = [name, &target, type](const std::string& text) {
    target = Parsed(name, type.parse(text));
    if (target >= type.least && target <= type.most) return;
    throw CLI::ValidationError(
        name, "must be from " + type.format(type.least) + " to " + type.format(type.most));
  };
  return app.add_option_function<std::string>(name, set, help)
      ->type_name(type.name)
      ->default_str(type.format(target));
}

inline CLI::Option* AddPath(CLI::App& app, const std::string& name, Path& target,
                            const std::string& help, const char* kind = "DIR") {
  return app
      .add_option_function<std::string>(
          name, [&target](const std::string& path) { target = path; }, help)
      ->type_name(kind)
      ->default_str(target);
}

template <typename T>
void AddChoice(CLI::App& app, const std::string& name, T& target, const std::string& help,
               const std::map<std::string, T>& choices) {
  const auto set = [&target, choices](const std::string& word) { target = choices.at(word); };
  app.add_option_function<std::string>(name, set, help)
      ->check(CLI::IsMember(choices))
      ->default_str(
          std::ranges::find(choices, target, &std::pair<const std::string, T>::second)->first);
}

template <typename T>
CLI::Option* AddVersion(CLI::App& app, const std::string& name, T& target,
                        const std::string& help) {
  const auto set = [name, &target](const std::string& text) {
    const std::int64_t version = Parsed(name, ParseInteger(text));
    if (version < 0) throw CLI::ValidationError(name, "must not be negative");
    target = version;
  };
  return app.add_option_function<std::string>(name, set, help)->type_name("VERSION");
}

}  // namespace baton::server
