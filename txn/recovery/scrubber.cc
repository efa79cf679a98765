#include "txn/recovery/scrubber.h"

#include <utility>

namespace baton {

Status Scrubber::Step(const Tier& tier) {
  if (!std::exchange(in_round_, true)) {
    tables_ = tier.ListTables();
    cursor_.reset();
    log_end_ = log_.stored();
    return tier.VerifyManifest();
  }
  if (tables_.empty()) return StepThroughLog(tier);
  const std::string table = std::move(tables_.back());
  tables_.pop_back();
  return tier.VerifyTable(table);
}

Status Scrubber::StepThroughLog(const Tier& tier) {
  if (!cursor_ || cursor_->position() < tier.position()) cursor_.emplace(log_, tier.position());
  if (cursor_->position() >= log_end_) {
    in_round_ = false;
    return {};
  }
  return AsDamage(cursor_->Advance([](std::string_view, Position) { return Status(); }));
}

}  // namespace baton
