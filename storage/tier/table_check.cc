// A table of RocksDB's format 5 ends like this. A *handle* is a block's offset and size, as
// varints.
//
//   ... | properties | metaindex: the handles of such blocks, by name | footer
//
// Each block is followed by its kind of compression, in one byte, and its checksum, in four. The
// footer has the kind of checksum, the handles of the metaindex and the index, padding, the format
// and a magic number.

#include "storage/tier/table_check.h"

#include <rocksdb/file_system.h>
#include <rocksdb/table.h>

#include <string>

#include "base/checksum.h"
#include "base/coding.h"
#include "base/units.h"
#include "storage/tier/tier_files.h"

namespace baton {
namespace {

using rocksdb::IOStatus;

constexpr std::size_t kTableFooterBytes = 53;
constexpr std::size_t kFooterHandlesBytes = 40;
constexpr std::size_t kBlockTrailerBytes = 5;
constexpr std::size_t kMetaBlockBytesMax = kMiB;  // They have about a thousand.

class TableCheck {
 public:
  TableCheck(const std::string& path, const rocksdb::FSRandomAccessFile& file, std::uint64_t bytes)
      : path_(path), file_(file), bytes_(bytes) {}

  IOStatus Run() {
    if (bytes_ < kTableFooterBytes) return Damaged("footer");
    if (IOStatus read = Read(bytes_ - kTableFooterBytes, kTableFooterBytes); !read.ok()) {
      return read;
    }
    Decoder footer(contents_);
    const auto checksum = footer.Fixed<char>();
    Decoder handles(footer.Bytes(kFooterHandlesBytes));
    const auto format = footer.Fixed<std::uint32_t>();
    const Handle metaindex = TakeHandle(handles);
    const Handle index = TakeHandle(handles);

    const rocksdb::BlockBasedTableOptions expected = PortableTableOptions();
    // Such a table ends differently. Only a directory of format 1 can have one.
    if (format > expected.format_version) return IOStatus::OK();
    if (format != expected.format_version || checksum != expected.checksum || !handles.ok() ||
        !IsInFile(index)) {
      return Damaged("footer");
    }
    if (IOStatus read = ReadBlock(metaindex, "metaindex"); !read.ok()) return read;
    return ReadBlock(FindProperties(), "properties");
  }

 private:
  struct Handle {
    std::uint64_t offset = 0;
    std::uint64_t bytes = 0;
  };

  static Handle TakeHandle(Decoder& decoder) { return {decoder.Varint(), decoder.Varint()}; }

  bool IsInFile(const Handle& block) const {
    return block.bytes > 0 && block.offset < bytes_ && block.bytes < bytes_ - block.offset;
  }

  // In the metaindex, whose entries share no prefixes.
  Handle FindProperties() const {
    for (Decoder entries(contents_); !entries.done();) {
      entries.Varint();
      const std::uint64_t name_bytes = entries.Varint();
      const std::uint64_t handle_bytes = entries.Varint();
      const std::string_view name = entries.Bytes(name_bytes);
      Decoder handle(entries.Bytes(handle_bytes));
      if (name == "rocksdb.properties") return TakeHandle(handle);
    }
    return {};
  }

  IOStatus ReadBlock(const Handle& block, const char* name) {
    constexpr std::uint32_t kFactorOfCompression = 0x6b9083d9;
    if (!IsInFile(block) || block.bytes > kMetaBlockBytesMax) return Damaged(name);
    if (IOStatus read = Read(block.offset, block.bytes + kBlockTrailerBytes); !read.ok()) {
      return read;
    }
    Decoder decoder(contents_);
    auto checksum = static_cast<std::uint32_t>(Checksum(decoder.Bytes(block.bytes)));
    checksum ^= decoder.Fixed<std::uint8_t>() * kFactorOfCompression;
    return checksum == decoder.Fixed<std::uint32_t>() ? IOStatus::OK() : Damaged(name);
  }

  IOStatus Read(std::uint64_t offset, std::size_t bytes) {
    std::string scratch(bytes, '\0');
    rocksdb::Slice result;
    IOStatus read = file_.Read(offset, bytes, {}, &result, scratch.data(), nullptr);
    if (read.ok()) contents_ = result.ToString();
    return read;
  }

  IOStatus Damaged(const char* part) const {
    return IOStatus::Corruption(path_, std::string("damage in the table's ") + part);
  }

  const std::string& path_;
  const rocksdb::FSRandomAccessFile& file_;
  const std::uint64_t bytes_;
  std::string contents_;  // What was last read.
};

class TableCheckingFiles final : public rocksdb::FileSystemWrapper {
 public:
  using FileSystemWrapper::FileSystemWrapper;

  const char* Name() const override { return "TableCheck"; }

  IOStatus NewRandomAccessFile(const std::string& path, const rocksdb::FileOptions& options,
                               std::unique_ptr<rocksdb::FSRandomAccessFile>* file,
                               rocksdb::IODebugContext* debug) override {
    IOStatus status = target()->NewRandomAccessFile(path, options, file, debug);
    if (!status.ok() || !path.ends_with(".sst")) return status;
    std::uint64_t bytes = 0;
    status = target()->GetFileSize(path, {}, &bytes, debug);
    return status.ok() ? TableCheck(path, **file, bytes).Run() : status;
  }
};

}  // namespace

std::shared_ptr<rocksdb::FileSystem> WithTableCheck(FileSystem& files) {
  const rocksdb::Env* const given = files.rocksdb_env();
  return std::make_shared<TableCheckingFiles>(given != nullptr ? given->GetFileSystem()
                                                               : rocksdb::FileSystem::Default());
}

}  // namespace baton
