#include <algorithm>
#include <chrono>
#include <utility>

#include "base/error.h"
#include "base/units.h"
#include "client/shell/formats/row_reader.h"
#include "client/shell/terminal/progress.h"
#include "client/shell/transfer/input_file.h"
#include "client/shell/transfer/loader.h"
#include "client/shell/transfer/transfers.h"
#include "client/shell/transfer/wall_clock.h"

namespace baton::shell {
namespace {

// The server's limits, so that a file can be refused before any of it is sent.
struct SizeLimits {
  bool known = false;
  // If they are not known, anything that fits in a request is left for the server to judge.
  std::uint64_t key_bytes = 8 * kMiB;
  std::uint64_t value_bytes = 8 * kMiB;
};

// Only a token with an admin right may ask.
SizeLimits AskSizeLimits(client::Client& client) {
  const auto status = client.admin().GetStatus({.timeout = std::chrono::seconds(4)});
  if (!status.ok()) return {};
  const std::optional<std::uint64_t> key_bytes = status->Find("max_key_bytes");
  const std::optional<std::uint64_t> value_bytes = status->Find("max_value_bytes");
  if (!key_bytes || !value_bytes) return {};
  return {true, *key_bytes, *value_bytes};
}

Status CheckFieldSize(std::string_view name, const std::string& bytes, std::uint64_t limit) {
  if (bytes.size() <= limit) return {};
  return Error(Code::kTooLarge, "the {} of {} bytes exceeds the limit of {}", name, bytes.size(),
               FormatSize(limit));
}

// Writing such a row would delete the key, which may have a newer value and a longer life.
bool HasExpired(const Row& row) {
  return row.put.expires_at != 0 && row.put.expires_at <= WallClockNow();
}

std::chrono::milliseconds DelayLeft(const Row& row) {
  if (row.delayed_until == 0) return {};
  return std::chrono::milliseconds(std::max<UnixMillis>(row.delayed_until - WallClockNow(), 0));
}

class Importer {
 public:
  Importer(InputFile file, const Command& command, std::stop_token stop)
      : file_(std::move(file)), options_(command.import), stop_(std::move(stop)) {
    options_.read.format = command.format ? command.format : FormatOfPath(command.file);
  }

  Status Check(const SizeLimits& limits) {
    if (!options_.check_only) BATON_TRY(file_.KeepForRereading());
    const UnixMillis now = WallClockNow();
    Result<std::vector<std::string>> notes = ForEachRow("checking", [&](const Row& row) -> Status {
      for (const Status& size : {CheckFieldSize("key", row.put.key, limits.key_bytes),
                                 CheckFieldSize("value", row.put.value, limits.value_bytes)}) {
        if (!size.ok()) return AtLine(row.line, size);
      }
      if (row.put.expires_at > now + kDurationMax.count()) {
        return Error(Code::kOutOfRange,
                     "line {}: the lifetime ends in over 100 years; leave it empty for none",
                     row.line);
      }
      if (DelayLeft(row) > kDurationMax) {
        return Error(Code::kOutOfRange, "line {}: the delay ends in over 100 years", row.line);
      }
      if (options_.check_only) CountIfLeftOut(row);
      ++result_.rows;
      return {};
    });
    BATON_TRY(notes);
    result_.notes = *std::move(notes);
    result_.check_only = options_.check_only;
    if (options_.check_only && !limits.known) {
      result_.notes.emplace_back(
          "sizes were not checked, since the server did not tell its limits");
    }
    if (result_.rows == 0 && options_.from_line > 1) {
      result_.notes.push_back(fmt::format("there is no row from line {}", options_.from_line));
    } else if (result_.rows == 0) {
      result_.notes.emplace_back("the file has no rows");
    }
    return options_.check_only ? Status() : file_.Rewind();
  }

  void Write(client::Client& client) {
    Loader loader(client, options_.keep_existing, stop_);
    std::uint64_t next_line = options_.from_line;
    Status status = ForEachRow("importing", [&](Row row) {
                      next_line = row.line + 1;
                      if (CountIfLeftOut(row)) return Status();
                      row.put.delay = DelayLeft(row);
                      return loader.Add(std::move(row));
                    }).status();
    if (status.ok()) status = loader.Flush();
    if (const Status drained = loader.Drain(); !drained.ok()) status = drained;
    result_.written = loader.totals().written;
    result_.kept = loader.totals().kept;
    result_.batches = loader.totals().batches;
    if (status.ok()) return;

    result_.resume_line = loader.unfinished_line() != 0 ? loader.unfinished_line() : next_line;
    result_.failure = {
        status.code(),
        fmt::format("{0}; the rows before line {1} are imported, so to resume, repeat the command "
                    "with `from line {1}`",
                    status.message(), result_.resume_line),
        status.details()};
  }

  Imported result() const {
    Imported result = result_;
    if (result.expired != 0) {
      result.notes.push_back(
          fmt::format("rows left out because their lifetime has run out: {}", result.expired));
    }
    if (result.leased != 0) {
      result.notes.push_back(
          fmt::format("rows left out because their key belonged to a lease: {}", result.leased));
    }
    return result;
  }

  const std::string& file_name() const { return file_.name(); }

 private:
  // A leased key stands for a holder that is alive. Written without its lease it would last for
  // ever, and on another server the same id may be someone else's lease.
  bool CountIfLeftOut(const Row& row) {
    if (row.put.lease != 0) {
      ++result_.leased;
    } else if (HasExpired(row)) {
      ++result_.expired;
    } else {
      return false;
    }
    return true;
  }

  // Reads the file once, calling `visit` for each row from `from_line` on. Returns the reader's
  // notes.
  template <typename Visit>
  Result<std::vector<std::string>> ForEachRow(std::string_view activity, Visit visit) {
    Progress progress(activity, /*wanted=*/!file_.is_terminal());
    std::uint64_t rows = 0;
    const ByteSource source = [&](std::span<char> buffer) {
      progress.Show(file_.position(), file_.size(), rows, "rows");
      return file_.Read(buffer, stop_);
    };
    const auto reader = RowReader::Open(source, options_.read);
    BATON_TRY(reader);
    while (true) {
      Result<std::optional<Row>> row = (*reader)->Next();
      BATON_TRY(row);
      if (!*row) return (*reader)->Notes();
      if ((*row)->line < options_.from_line) continue;
      BATON_TRY(visit(**std::move(row)));
      ++rows;
    }
  }

  InputFile file_;
  ImportOptions options_;
  const std::stop_token stop_;
  Imported result_;
};

}  // namespace

Result<Imported> Import(client::Client& client, const Command& command,
                        const client::CallOptions& call) {
  Result<InputFile> file = InputFile::Open(command.file);
  BATON_TRY(file);
  // Before a long check, and before using up a pipe.
  if (!command.import.check_only) BATON_TRY(client.Ping());
  Importer importer(*std::move(file), command, call.stop);
  if (const Status checked = importer.Check(AskSizeLimits(client)); !checked.ok()) {
    const bool in_file = checked.message().starts_with("line ");
    return Error(checked.code(), "{}{}; nothing was written",
                 in_file ? importer.file_name() + ", " : "", checked.message());
  }
  if (!command.import.check_only) importer.Write(client);
  return importer.result();
}

Result<std::string> LoadValue(client::Client& client, const std::string& path,
                              const client::CallOptions& call) {
  Result<InputFile> file = InputFile::Open(path);
  BATON_TRY(file);
  return file->ReadAll(AskSizeLimits(client).value_bytes, call.stop);
}

}  // namespace baton::shell
