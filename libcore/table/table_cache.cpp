#include "table/table_cache.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include "io/directory.hpp"
#include "io/metadata.hpp"
#include "io/unfinished.hpp"
#include "io/user_directory.hpp"
#include "table/table_builder.hpp"

namespace sf {
namespace {

/// A smaller store's table is built in a few milliseconds.
constexpr uint64_t fewest_nodes_to_cache = 20'000;

/// Empty if the user has none.
std::string cache_directory() {
  const std::string cache = user_directory(UserFiles::cache);
  return cache.empty() ? "" : cache + "/tables";
}

/// A transaction's digest tells its version from that of any other store or history.
Digest identity_of(const Reader& reader, const TableSpec& spec) {
  constexpr std::string_view table_format = "3";
  const std::string version = reader.read(
      [&](Bundle& bundle) { return encode(digest_of(bundle, reader.txn()), last_purge(bundle).txn); });
  DigestBuilder digest;
  digest.add(encode(table_format, version, spec.kind, spec.top, spec.globs, spec.sample_key));
  return digest.result();
}

std::string path_in_cache(const std::string& directory, const Digest& identity) {
  return concat(directory, '/', to_hex(bytes_of(identity)), ".table");
}

/// Keeps the tables that were used last, within a week and a budget. Those who have one mapped lose nothing.
void evict(const std::string& directory) {
  constexpr int64_t week = int64_t{7} * 86400;
  constexpr uint64_t budget = 2 * GiB;
  constexpr size_t most_tables = 32;
  const File folder = open_directory(directory, O_RDONLY);
  std::vector<std::tuple<Timestamp, uint64_t, std::string>> tables;
  read_directory(folder, [&](const std::string& name, unsigned char) {
    if (const auto status = name.ends_with(".table") ? status_at_if_exists(folder, name) : std::nullopt)
      tables.emplace_back(Timestamp::from(status->st_mtim), status->st_size, name);
  });
  std::ranges::sort(tables, std::greater{});
  uint64_t total = 0;
  for (size_t at = 0; at < tables.size(); ++at) {
    const auto& [used, size, name] = tables[at];
    // A job's two or three tables stay, however large.
    constexpr size_t always_kept = 3;
    total += size;
    if (used.seconds + week < Timestamp::now().seconds || at >= most_tables ||
        (at >= always_kept && total > budget))
      ::unlinkat(folder.descriptor(), name.c_str(), 0);
  }
}

std::unique_ptr<FileTable> build_in(const File& file, const Reader& reader, const TableSpec& spec,
                                    const Digest& identity) {
  build_table(reader, spec, identity, file);
  FileTable::seal(file);
  std::unique_ptr<FileTable> table = FileTable::open(file, identity, reader.chunks());
  if (!table) throw IoError{"read", file.name(), EIO};
  return table;
}

std::unique_ptr<FileTable> build_in_cache(const std::string& directory, const Reader& reader,
                                          const TableSpec& spec, const Digest& identity) {
  // A table has the names of a store that may be private.
  make_directories(directory_of(directory_of(directory)));
  Disk::real().make_directory(directory_of(directory), Access{});
  Disk::real().make_directory(directory, Access{});
  evict(directory);
  remove_abandoned(directory + '/');
  UnfinishedFile unfinished{Disk::real(), directory + '/', Access{}};
  std::unique_ptr<FileTable> table = build_in(unfinished.file(), reader, spec, identity);
  // Ranks that start together all build it, and should then share one.
  if (std::unique_ptr<FileTable> earlier = find_table(reader, spec)) return earlier;
  Disk::real().rename(unfinished.path(), path_in_cache(directory, identity));
  unfinished.keep(path_in_cache(directory, identity));
  return table;
}

}  // namespace

std::unique_ptr<FileTable> find_table(const Reader& reader, const TableSpec& spec) {
  const std::string directory = cache_directory();
  if (directory.empty()) return nullptr;
  const Digest identity = identity_of(reader, spec);
  const std::string path = path_in_cache(directory, identity);
  const File file{::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC), path};
  if (!file || file.status().st_uid != ::geteuid()) return nullptr;
  std::unique_ptr<FileTable> table = FileTable::open(file, identity, reader.chunks());
  if (!table || !table->has_current_places(reader.store())) return nullptr;
  ::futimens(file.descriptor(), nullptr);
  return table;
}

std::unique_ptr<FileTable> provide_table(const Reader& reader, const TableSpec& spec) {
  if (std::unique_ptr<FileTable> table = find_table(reader, spec)) return table;
  const Digest identity = identity_of(reader, spec);
  const auto in_memory = [&] {
    const File file{::memfd_create("sftools-table", MFD_CLOEXEC), "table in memory"};
    if (!file) throw IoError{"create", file.name(), errno};
    return build_in(file, reader, spec, identity);
  };
  const std::string directory = cache_directory();
  const uint64_t nodes = reader.read([](Bundle& bundle) { return bundle.state().next.node.value; });
  if (directory.empty() || nodes < fewest_nodes_to_cache) return in_memory();
  try {
    return build_in_cache(directory, reader, spec, identity);
  } catch (const IoError&) {
    // A home directory may be full or read-only.
    return in_memory();
  }
}

}  // namespace sf
