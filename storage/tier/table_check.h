#pragma once

#include <memory>

#include "base/file_system.h"

namespace rocksdb {
class FileSystem;
}

namespace baton {

// `files`, for RocksDB. It refuses to open a table whose footer or properties are damaged.
//
// RocksDB parses those two before it has checked any checksum, and Debian builds it with
// assertions, so one flipped bit there could abort the process.
std::shared_ptr<rocksdb::FileSystem> WithTableCheck(FileSystem& files);

}  // namespace baton
