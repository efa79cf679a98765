#pragma once

// The log on standard error. Ordinary messages go through spdlog's default logger.

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <variant>

namespace baton::server {

enum class LogFormat : std::uint8_t { kText, kJson };

// Before any other thread starts.
void StartLogging(LogFormat format);
void SetLogLevel(const std::string& level);

struct LogField {
  enum Length : bool { kBrief, kWhole };

  std::string_view name;
  std::variant<std::uint64_t, std::string_view> value;  // Any bytes. They are escaped.
  Length length = kBrief;
};

// A warning that a client can cause. It is written by another thread, and dropped if that has
// fallen behind, so a blocked log never stops requests. Any thread.
void LogEvent(std::string_view message, std::span<const LogField> fields);

}  // namespace baton::server
