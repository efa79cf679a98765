#pragma once

// The log on standard error. Ordinary messages go through spdlog's default logger.

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <variant>

namespace baton::server {

enum class LogFormat : std::uint8_t { kText, kJson };

enum class LogWriting : std::uint8_t {
  kDirect,
  kQueued,  // Only a critical message is waited for, as by FlushLog. See QueuedSink.
};

// Before any other thread starts.
void StartLogging(LogFormat format, LogWriting writing);
void SetLogLevel(const std::string& level);

// Before the process ends. Waits a second at most.
void FlushLog();
std::uint64_t DroppedLogLines();

struct LogField {
  enum Length : bool { kBrief, kWhole };

  std::string_view name;
  std::variant<std::uint64_t, std::string_view> value;  // Any bytes. They are escaped.
  Length length = kBrief;
};

// A warning that a client can cause, and so the first to be dropped when the log falls behind. Any
// thread.
void LogEvent(std::string_view message, std::span<const LogField> fields);

}  // namespace baton::server
