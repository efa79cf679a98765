#include "storage/defragmenter.h"

#include <algorithm>

#include "base/units.h"

namespace baton {
namespace {

constexpr std::size_t kRecordsPerStep = 32'768;
constexpr std::uint64_t kMovedBytesPerStep = 8 * kMiB;  // Both copies exist until the next sweep.

std::uint64_t HolesWorthAPass(const Heap::Usage& usage) {
  return std::max(4 * kMiB, usage.allocated_bytes / 8);
}

}  // namespace

bool Defragmenter::StartPassAt(std::uint64_t hole_bytes_min, const Heap::Usage& usage) {
  stubborn_bytes_ = std::min(stubborn_bytes_, usage.hole_bytes);
  if (!pass_ && usage.hole_bytes >= stubborn_bytes_ + hole_bytes_min) {
    pass_.emplace(store_.index(), KeyRange(), false);
    moved_bytes_ = 0;
  }
  return pass_.has_value();
}

bool Defragmenter::Hurry(const Heap::Usage& usage) {
  return StartPassAt(HolesWorthAPass(usage) / 2, usage);
}

void Defragmenter::Step() {
  const Heap::Usage usage = heap_.usage();
  if (!StartPassAt(HolesWorthAPass(usage), usage)) return;

  const std::uint64_t enough_bytes =
      moved_bytes_ + std::min(kMovedBytesPerStep, usage.allocated_bytes / 64);
  for (std::size_t visited = 0;
       visited < kRecordsPerStep && moved_bytes_ <= enough_bytes && !pass_->done();) {
    const EpochGuard guard;
    for (Record* const record : pass_->Next()) {
      Visit(*record);
      ++visited;
    }
  }
  if (!pass_->done()) return;
  pass_.reset();
  // While passes find much to move, new holes may be opening behind them.
  stubborn_bytes_ = moved_bytes_ < HolesWorthAPass(usage) / 8 ? usage.hole_bytes : 0;
}

void Defragmenter::Visit(Record& record) {
  const Version& version = record.newest();
  if (!version.present()) return;  // It is on its way out, and may not be on the heap at all.
  const Store::Parts parts{.record = heap_.IsAmongHoles(&record),
                           .version = heap_.IsAmongHoles(&version)};
  if (!parts.record && !parts.version) return;
  Record* const moved = store_.TryMove(record, parts, heap_);
  if (moved == nullptr) return;
  if (parts.record) schedule_.Replace(record, *moved);
  moved_bytes_ += (parts.record ? record.footprint_bytes() : 0) +
                  (parts.version ? version.footprint_bytes() : 0);
}

}  // namespace baton
