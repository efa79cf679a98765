#include "tests/support/cached_file.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace baton {

void CachedFile::Image::GrowTo(std::uint64_t bytes) {
  size = std::max(size, bytes);
  pages.resize((size + kBlockBytes - 1) / kBlockBytes);
}

std::string CachedFile::Read(std::uint64_t offset, std::size_t bytes) const {
  std::string read(std::min(bytes, size() - std::min(offset, size())), '\0');
  for (std::size_t done = 0; done < read.size();) {
    const std::size_t within = (offset + done) % kBlockBytes;
    const std::size_t step = std::min(kBlockBytes - within, read.size() - done);
    if (const auto& page = cache_.pages[(offset + done) / kBlockBytes]) {
      std::memcpy(&read[done], page->data() + within, step);
    }
    done += step;
  }
  return read;
}

void CachedFile::Write(std::uint64_t offset, std::string_view bytes) {
  while (!bytes.empty()) {
    const std::size_t index = offset / kBlockBytes;
    const std::size_t within = offset % kBlockBytes;
    const std::size_t step = std::min(kBlockBytes - within, bytes.size());
    cache_.GrowTo(offset + step);
    const auto& old = cache_.pages[index];
    auto page = old != nullptr ? std::make_shared<Page>(*old) : std::make_shared<Page>();
    std::memcpy(page->data() + within, bytes.data(), step);
    cache_.pages[index] = std::move(page);
    dirty_.insert(index);
    offset += step;
    bytes.remove_prefix(step);
  }
}

void CachedFile::Truncate() {
  cache_ = {};
  dirty_.clear();
  truncated_ = true;
}

void CachedFile::WriteBack(std::size_t page) {
  medium_.GrowTo(std::min(cache_.size, (page + 1) * kBlockBytes));
  medium_.pages[page] = cache_.pages[page];
}

void CachedFile::Sync() {
  if (std::exchange(truncated_, false)) medium_ = {};
  for (const std::size_t page : std::exchange(dirty_, {})) WriteBack(page);
  medium_.GrowTo(cache_.size);
}

void CachedFile::Evict() {
  for (std::size_t page = 0; page < cache_.pages.size(); ++page) {
    if (dirty_.contains(page)) continue;
    cache_.pages[page] = !truncated_ && page < medium_.pages.size() ? medium_.pages[page] : nullptr;
  }
}

void CachedFile::CutPower(const Luck& survives) {
  // What is written after a truncation goes to new blocks, which the old file knows nothing of.
  if (!truncated_ || survives()) {
    if (truncated_) medium_ = {};
    const bool any_order = writeback_ == Writeback::kAnyOrder;
    for (const std::size_t page : dirty_) {
      if (survives()) {
        WriteBack(page);
      } else if (!any_order) {
        break;
      }
    }
    if (any_order && medium_.size < cache_.size && survives()) medium_.GrowTo(cache_.size);
  }
  cache_ = medium_;
  dirty_.clear();
  truncated_ = false;
}

}  // namespace baton
