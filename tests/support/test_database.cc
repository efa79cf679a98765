#include "tests/support/test_database.h"

#include <algorithm>

#include "base/error.h"
#include "tests/support/assertions.h"

namespace baton {

DatabaseOptions TestDatabase::DefaultOptions() {
  DatabaseOptions options;
  options.background_maintenance = false;
  options.log.ring_bytes = 256 * kKiB;
  options.log.segment_bytes = 256 * kKiB;
  return options;
}

TestDatabase::TestDatabase(DatabaseOptions options) : options_(std::move(options)) {
  options_.directory = path();
  options_.clock = &clock_;
  const Status opened = Open();
  EXPECT_OK(opened);
  BATON_CHECK(opened.ok());
}

Status TestDatabase::Open() {
  options_.files = disk_.get();
  Result<std::unique_ptr<Database>> opened = Database::Open(options_);
  BATON_TRY(opened);
  database_ = *std::move(opened);
  return {};
}

Status TestDatabase::RestartOn(std::unique_ptr<FakeDisk> disk) {
  disk_->ResumeSyncs();
  database_.reset();
  if (disk != nullptr) disk_ = std::move(disk);
  return Open();
}

std::uint64_t TestDatabase::Figure(std::string_view name) const {
  const std::vector<baton::Figure> figures = database_->Figures();
  const auto figure = std::ranges::find(figures, name, &baton::Figure::name);
  BATON_CHECK(figure != figures.end());
  return figure->value;
}

Task<Result<OneShotResult>> TestDatabase::StartApply(OneShot request) {
  return database_->one_shots().Apply(std::move(request), {&loop_});
}

Position TestDatabase::Put(std::string key, std::string value) {
  return Must(Apply({.operations = {Operation::Put(std::move(key), std::move(value))}}))
      .commit.version;
}

Position TestDatabase::Delete(std::string key) {
  return Must(Apply({.operations = {Operation::Delete(std::move(key))}})).commit.version;
}

std::optional<std::string> TestDatabase::Get(std::string_view key) {
  const std::optional<Entry> entry = Must(Wait(database_->one_shots().Get(key, {&loop_})));
  if (!entry) return std::nullopt;
  return entry->value;
}

std::unique_ptr<Transaction> TestDatabase::Begin(TransactionOptions options) {
  auto transaction = std::make_unique<Transaction>(*database_, loop_);
  EXPECT_OK(Wait(transaction->Begin(std::move(options))));
  return transaction;
}

}  // namespace baton
