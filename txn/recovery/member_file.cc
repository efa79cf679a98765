#include "txn/recovery/member_file.h"

#include <optional>
#include <string>
#include <utility>

#include "base/checksum.h"
#include "base/coding.h"
#include "base/error.h"
#include "base/quote.h"

namespace baton {
namespace {

std::string EncodeCopy(const MemberFile::State& state, std::uint64_t owner) {
  std::string copy;
  for (const std::uint64_t field : {state.cluster, state.term, state.candidate, state.compacted}) {
    PutFixed(copy, field);
  }
  PutFixed(copy, Checksum(copy, owner));
  copy.resize(kBlockBytes);
  return copy;
}

std::optional<MemberFile::State> DecodeCopy(std::string_view copy, std::uint64_t owner) {
  Decoder decoder(copy);
  const auto next = [&decoder] { return decoder.Fixed<std::uint64_t>(); };
  const MemberFile::State state{next(), next(), next(), next()};
  if (EncodeCopy(state, owner) != copy) return std::nullopt;
  return state;
}

Result<MemberFile::State> DecodeFile(std::string_view bytes, const Path& path,
                                     std::uint64_t owner) {
  // The first is written first, so it is never the older.
  for (std::size_t offset = 0; offset < bytes.size(); offset += kBlockBytes) {
    if (const auto state = DecodeCopy(bytes.substr(offset, kBlockBytes), owner)) return *state;
  }
  return Error(Code::kCorruption, "{} is damaged, or of another data directory",
               Quote(path.native()));
}

}  // namespace

Status MemberFile::Create(FileSystem& files, const Path& path, std::uint64_t owner, State state) {
  auto file = files.Create(path, FileSystem::Access::kBytes);
  BATON_TRY(file);
  return MemberFile(*std::move(file), owner, state).Save();
}

Result<MemberFile::State> MemberFile::Read(FileSystem& files, const Path& path,
                                           std::uint64_t owner) {
  const Result<std::string> bytes = files.Read(path);
  BATON_TRY(bytes);
  return DecodeFile(*bytes, path, owner);
}

Result<std::unique_ptr<MemberFile>> MemberFile::Open(FileSystem& files, const Path& path,
                                                     std::uint64_t owner) {
  auto file = files.Open(path, FileSystem::Access::kBytes);
  BATON_TRY(file);
  BATON_TRY((*file)->Sync());  // After a kill, a vote may be readable without being durable.
  const Result<std::string> bytes = files.Read(path);
  BATON_TRY(bytes);
  const Result<State> state = DecodeFile(*bytes, path, owner);
  BATON_TRY(state);

  // Only the other copy is written, since this one may be all that there is.
  const std::string copy = EncodeCopy(*state, owner);
  for (const std::size_t offset : {std::size_t{0}, kBlockBytes}) {
    if (offset <= bytes->size() && bytes->compare(offset, kBlockBytes, copy) == 0) continue;
    BATON_TRY((*file)->WriteAt(offset, copy));
    BATON_TRY((*file)->Sync());
  }
  return std::unique_ptr<MemberFile>(new MemberFile(*std::move(file), owner, *state));
}

MemberFile::State MemberFile::state() const {
  const std::scoped_lock lock(mutex_);
  return state_;
}

Status MemberFile::SaveVote(std::uint64_t term, std::uint64_t candidate) {
  const std::scoped_lock lock(mutex_);
  state_.term = term;
  state_.candidate = candidate;
  return Save();
}

Status MemberFile::SaveCompacted(Position floor) {
  const std::scoped_lock lock(mutex_);
  state_.compacted = floor;
  return Save();
}

Status MemberFile::Save() {
  const std::string copy = EncodeCopy(state_, owner_);
  for (const std::size_t offset : {std::size_t{0}, kBlockBytes}) {
    if (failure_.ok()) failure_ = file_->WriteAt(offset, copy);
    if (failure_.ok()) failure_ = file_->Sync();
  }
  return failure_;
}

}  // namespace baton
