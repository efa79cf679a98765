#include "tests/cluster/journal.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <nlohmann/json.hpp>
#include <string_view>
#include <system_error>
#include <utility>

#include "base/error.h"

// Only the fields that the checker reads.
namespace baton {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(KeyRange, start, end)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Item, key, value, version)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ScanOptions, range, limit, reverse, locking)

namespace history {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Scan, options, items)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Count, range, count)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Put, key, value)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Delete, key)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Add, key, delta)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Savepoint, name)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RollBack, name)

void to_json(nlohmann::json& json, const Get& get) {
  json["key"] = get.key;
  if (!get.found) return;
  json["value"] = get.found->value;
  json["version"] = get.found->version;
}

void from_json(const nlohmann::json& json, Get& get) {
  json.at("key").get_to(get.key);
  if (!json.contains("value")) return;
  get.found = Entry{json.at("value").get<std::string>(), json.at("version").get<Position>()};
}

// In the order of Event's alternatives. An event is an object with one of these as its only key.
constexpr std::array<const char*, std::variant_size_v<Event>> kEventNames{
    "get", "scan", "count", "put", "delete", "add", "savepoint", "rollback"};

void to_json(nlohmann::json& json, const Event& event) {
  std::visit([&](const auto& body) { json[kEventNames.at(event.index())] = body; }, event);
}

template <std::size_t kIndex = 0>
void from_json(const nlohmann::json& json, Event& event) {
  if constexpr (kIndex + 1 < kEventNames.size()) {
    if (!json.contains(kEventNames[kIndex])) return from_json<kIndex + 1>(json, event);
  }
  json.at(kEventNames[kIndex]).get_to(event.emplace<kIndex>());
}

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Attempt, name, events, committed, version, invoked, returned)

}  // namespace history

namespace stress {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Ending, transfers, doubts_committed, doubts_not_committed,
                                   failure)

namespace {

constexpr std::string_view kJournalExtension = ".jsonl";

Result<Journal> ReadJournal(const std::filesystem::path& path) {
  std::ifstream file(path);
  if (!file) return Error(Code::kIoError, "could not open {}", path.string());
  Journal journal{.name = path.stem()};
  std::string line;
  // A last line without its newline was cut short, and then there is no ending either.
  for (int number = 1; std::getline(file, line) && !file.eof(); ++number) {
    try {
      const nlohmann::json json = nlohmann::json::parse(line);
      if (json.contains("ending")) {
        journal.ending = json.at("ending").get<Ending>();
        continue;
      }
      history::History& round = journal.rounds[json.at("round").get<std::string>()];
      for (const nlohmann::json& attempt : json.at("attempts")) {
        attempt.get_to(round.emplace_back());
      }
    } catch (const nlohmann::json::exception& error) {
      return Error(Code::kCorruption, "line {} of {}: {}", number, path.string(), error.what());
    }
  }
  return journal;
}

}  // namespace

Result<std::vector<Journal>> ReadJournals(const std::filesystem::path& directory) {
  std::vector<Journal> journals;
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator(directory, error)) {
    if (entry.path().extension() != kJournalExtension) continue;
    Result<Journal> journal = ReadJournal(entry.path());
    BATON_TRY(journal);
    journals.push_back(*std::move(journal));
  }
  if (error) {
    return Error(Code::kIoError, "could not list {}: {}", directory.string(), error.message());
  }
  std::ranges::sort(journals, {}, &Journal::name);
  return journals;
}

Result<std::unique_ptr<JournalWriter>> JournalWriter::Create(
    const std::filesystem::path& directory) {
  for (int number = 1;; ++number) {
    const std::filesystem::path path = directory / fmt::format("{}{}", number, kJournalExtension);
    const int claim = open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    if (claim >= 0) {
      close(claim);
      return std::make_unique<JournalWriter>(number, path);
    }
    if (const int cause = errno; cause != EEXIST) {
      return Error(Code::kIoError, "could not create {}: {}", path.string(),
                   std::generic_category().message(cause));
    }
  }
}

JournalWriter::JournalWriter(int number, std::filesystem::path path)
    : number_(number), path_(std::move(path)), file_(path_) {}

Status JournalWriter::Add(const std::string& round, const history::History& attempts) {
  return WriteLine(nlohmann::json{{"round", round}, {"attempts", attempts}}.dump());
}

Status JournalWriter::End(const Ending& ending) {
  return WriteLine(nlohmann::json{{"ending", ending}}.dump());
}

Status JournalWriter::WriteLine(const std::string& line) {
  const std::scoped_lock lock(mutex_);
  if (file_ << line << '\n' << std::flush) return {};
  return Error(Code::kIoError, "could not write {}", path_.string());
}

}  // namespace stress
}  // namespace baton
