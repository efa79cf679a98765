#include "base/error.h"
#include "base/quote.h"
#include "base/units.h"
#include "client/shell/formats/row_writer.h"
#include "client/shell/terminal/progress.h"
#include "client/shell/transfer/output_file.h"
#include "client/shell/transfer/transfers.h"
#include "client/shell/transfer/wall_clock.h"

namespace baton::shell {
namespace {

// Counts what an import of the file would not bring back.
class ExportLosses {
 public:
  explicit ExportLosses(Format format) : keeps_delays_(format == Format::kJsonLines) {}

  void Add(const Metadata& metadata) {
    if (metadata.lease != 0) {
      ++leased_;
    } else if (!keeps_delays_ && metadata.delayed_until > now_) {
      ++delayed_;
    }
  }

  std::vector<std::string> Notes() const {
    std::vector<std::string> notes;
    if (leased_ != 0) {
      notes.push_back(fmt::format("keys with a lease, which `import` will leave out: {}", leased_));
    }
    if (delayed_ != 0) {
      notes.push_back(
          fmt::format("keys written without their delay, which only jsonl keeps: {}", delayed_));
    }
    return notes;
  }

 private:
  const bool keeps_delays_;
  const UnixMillis now_ = WallClockNow();
  std::uint64_t leased_ = 0;
  std::uint64_t delayed_ = 0;
};

}  // namespace

Result<Exported> Export(client::Client& client, const Command& command,
                        const client::CallOptions& call) {
  constexpr std::size_t kWriteBytes = 256 * kKiB;
  const auto created = OutputFile::Create(command.file, OutputFile::Access::kOwnerOnly);
  BATON_TRY(created);
  OutputFile& file = **created;
  const Format format =
      command.format.value_or(FormatOfPath(command.file).value_or(Format::kJsonLines));

  const ScanOptions& scan = command.scan;
  Progress progress("exporting", /*wanted=*/!file.is_terminal());
  std::uint64_t total = 0;
  if (progress.visible()) {
    const Result<Tally> counted =
        scan.at ? client.CountAt(scan.range, *scan.at, call) : client.Count(scan.range, call);
    BATON_TRY(counted);
    total = counted->count;
  }

  std::uint64_t keys = 0;
  ExportLosses losses(format);
  std::string text = FileHeader(format);
  client::Cursor snapshot = client.Iterate({.range = scan.range, .at = scan.at}, call);
  for (const Result<Item>& item : snapshot) {
    BATON_TRY(item);
    AppendRow(format, *item, text);
    losses.Add(item->metadata);
    ++keys;
    if (text.size() < kWriteBytes) continue;
    BATON_TRY(file.Write(text));
    text.clear();
    progress.Show(keys, total, keys, "keys");
  }
  BATON_TRY(file.Write(text));
  BATON_TRY(file.Finish());
  return Exported{keys, file.bytes(), snapshot.version(), losses.Notes()};
}

Result<Exported> Backup(client::Client& client, const std::string& path,
                        const client::CallOptions& call) {
  const auto created = OutputFile::Create(path, OutputFile::Access::kOwnerOnly);
  BATON_TRY(created);
  OutputFile& file = **created;
  if (file.is_terminal()) {
    return Error(Code::kInvalidArgument, "a backup is not text; send it to a file or a pipe");
  }
  Progress progress("backing up");
  const Result<client::BackupProgress> whole = client.admin().Backup(
      [&](std::string_view data, const client::BackupProgress& so_far) {
        progress.Show(so_far.keys, so_far.keys_total, so_far.keys, "keys");
        return file.Write(data);
      },
      call);
  BATON_TRY(whole);
  BATON_TRY(file.Finish());
  return Exported{whole->keys, file.bytes(), whole->version};
}

Result<Saved> SaveValue(const Command& get, const std::optional<Entry>& entry) {
  if (!entry) {  // As a success, it would leave a script to take an older file for the value.
    return Status(Code::kConditionFailed,
                  fmt::format("key {} is absent, so nothing was written to the file",
                              QuoteBriefly(get.operation.key)),
                  {.keys = {get.operation.key}});
  }
  const auto file = OutputFile::Create(get.file, OutputFile::Access::kAsReplaced);
  BATON_TRY(file);
  BATON_TRY((*file)->Write(entry->value));
  BATON_TRY((*file)->Finish());
  return Saved{entry->value.size(), entry->version, entry->lifetime, entry->metadata};
}

}  // namespace baton::shell
