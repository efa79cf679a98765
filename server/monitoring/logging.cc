#include "server/monitoring/logging.h"

#include <spdlog/pattern_formatter.h>
#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>

#include <memory>
#include <nlohmann/json.hpp>

#include "base/quote.h"
#include "server/monitoring/queued_sink.h"

namespace baton::server {
namespace {

constexpr std::string_view kEventLogger = "events";

struct Events {
  LogFormat format;
  std::shared_ptr<spdlog::logger> logger;
  std::shared_ptr<QueuedSink> queue;  // Null if the log is written directly.
};

// Never destroyed, since gRPC's threads may log while the process exits.
const Events* events = nullptr;

std::string JsonString(std::string_view text) {
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

// The members of a JSON line from "message" on. An event has spelled them itself.
class JsonMessage final : public spdlog::custom_flag_formatter {
 public:
  void format(const spdlog::details::log_msg& entry, const std::tm& /*time*/,
              spdlog::memory_buf_t& out) override {
    const std::string_view text(entry.payload.data(), entry.payload.size());
    const bool spelled = entry.logger_name == spdlog::string_view_t(kEventLogger);
    out.append(R"("message":)" + (spelled ? std::string(text) : JsonString(text)));
  }

  std::unique_ptr<custom_flag_formatter> clone() const override {
    return std::make_unique<JsonMessage>();
  }
};

std::string SpellField(const LogField& field, LogFormat format) {
  std::string value;
  if (const auto* const text = std::get_if<std::string_view>(&field.value)) {
    value = field.length == LogField::kWhole ? Quote(*text) : QuoteBriefly(*text);
    // In JSON, the text between those quotes: bytes that are not UTF-8 stay readable as \xNN.
    const std::size_t close = value.rfind('"');
    if (format == LogFormat::kJson) value = JsonString(value.erase(close, 1).substr(1));
  } else {
    value = std::to_string(std::get<std::uint64_t>(field.value));
  }
  return format == LogFormat::kJson ? fmt::format(R"(,"{}":{})", field.name, value)
                                    : fmt::format(" {}={}", field.name, value);
}

}  // namespace

void StartLogging(LogFormat format, LogWriting writing) {
  auto formatter = std::make_unique<spdlog::pattern_formatter>(spdlog::pattern_time_type::utc);
  formatter->add_flag<JsonMessage>('*').set_pattern(
      format == LogFormat::kJson ? R"({"time":"%Y-%m-%dT%H:%M:%S.%eZ","level":"%l",%*})"
                                 : "%Y-%m-%dT%H:%M:%S.%eZ %^%l%$ %v");
  std::shared_ptr<QueuedSink> queue;
  spdlog::sink_ptr sink;
  if (writing == LogWriting::kQueued) {
    sink = queue = std::make_shared<QueuedSink>(std::move(formatter));
  } else {
    sink = std::make_shared<spdlog::sinks::stderr_color_sink_mt>();
    sink->set_formatter(std::move(formatter));
  }
  spdlog::set_default_logger(std::make_shared<spdlog::logger>("baton", sink));
  spdlog::flush_on(spdlog::level::critical);  // The process is about to end.

  events =
      new Events{format, std::make_shared<spdlog::logger>(std::string(kEventLogger), sink), queue};
  spdlog::register_logger(events->logger);
}

void FlushLog() {
  if (events != nullptr) events->logger->flush();
}

std::uint64_t DroppedLogLines() {
  return events != nullptr && events->queue != nullptr ? events->queue->dropped() : 0;
}

void SetLogLevel(const std::string& level) { spdlog::set_level(spdlog::level::from_str(level)); }

void LogEvent(std::string_view message, std::span<const LogField> fields) {
  if (events == nullptr || (events->queue != nullptr && !events->queue->AdmitMinorLine())) return;
  std::string line =
      events->format == LogFormat::kJson ? JsonString(message) : std::string(message);
  for (const LogField& field : fields) line += SpellField(field, events->format);
  events->logger->warn("{}", line);
}

}  // namespace baton::server
