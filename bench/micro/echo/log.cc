#include "bench/micro/echo/log.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/units.h"

namespace baton::echo {
namespace {

constexpr std::size_t kFileBytes = 16 * kMiB;
constexpr std::size_t kWriteBytesMax = kMiB;

}  // namespace

EchoLog::EchoLog(std::unique_ptr<File> file)
    : file_(std::move(file)), filler_(kWriteBytesMax / kBlockBytes) {
  // Not zeros, for which a virtual disk may take a short cut.
  for (Block& block : filler_) std::ranges::fill(block.bytes, 'x');
}

Result<std::unique_ptr<EchoLog>> EchoLog::Create(const Path& file) {
  auto created = FileSystem::Posix().Create(file, FileSystem::Access::kBlocks);
  BATON_TRY(created);
  std::unique_ptr<EchoLog> log(new EchoLog(*std::move(created)));
  BATON_TRY(log->WriteDurably(kFileBytes));
  return log;
}

Status EchoLog::WriteDurably(std::size_t bytes) {
  const std::size_t blocks = std::max<std::size_t>((bytes + kBlockBytes - 1) / kBlockBytes, 1);
  for (std::size_t left = blocks * kBlockBytes; left > 0;) {
    const std::size_t part = std::min({left, kWriteBytesMax, kFileBytes - offset_});
    BATON_TRY(file_->WriteAt(offset_, {reinterpret_cast<const char*>(filler_.data()), part}));
    offset_ = (offset_ + part) % kFileBytes;
    left -= part;
  }
  return file_->Sync();
}

Status EchoLog::Sync() {
  BATON_TRY(WriteDurably(std::exchange(unsynced_bytes_, 0)));
  waiting_trips_ = 0;
  for (const Entry& entry : std::exchange(unsynced_, {})) entry.waiter->OnSynced(entry.trips);
  return {};
}

}  // namespace baton::echo
