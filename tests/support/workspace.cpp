#include "support/workspace.hpp"

#include <filesystem>

#include "io/directory.hpp"
#include "read/reader.hpp"

namespace sf::test {

std::string noise(size_t size, uint64_t seed) {
  std::string bytes;
  for (uint64_t at = 0; bytes.size() < size; ++at) bytes += bytes_of(hash64(bytes_of(at), seed));
  bytes.resize(size);
  return bytes;
}

Observer& strict() {
  static Strict observer;
  return observer;
}

// Memory makes the many syncs of these tests free.
Workspace::Workspace()
    : root_{concat(::access("/dev/shm", W_OK) == 0 ? "/dev/shm" : temporary_directory(), "/sftools-test-",
                   to_hex(bytes_of(random_number())))} {
  make_directories(root_);
  ::setenv("XDG_CACHE_HOME", path("cache").c_str(), 1);
  const char* bucket = std::getenv("SFTOOLS_TEST_S3");
  data_ = bucket != nullptr ? join_path(bucket, name_of(root_)) : path("data");
}

Workspace::~Workspace() {
  std::error_code ignored;
  std::filesystem::remove_all(root_, ignored);
}

void Workspace::write(std::string_view name, std::string_view content) const {
  make_directories(directory_of(path(name)));
  File::open(path(name), O_WRONLY | O_CREAT | O_TRUNC).write(content);
}

PackRequest request_for(Tree tree) {
  const auto read = [tree = std::move(tree)](MemberSink& sink) {
    for (const auto& [path, content] : tree) {
      Entry entry{.path = path,
                  .attributes = {.mode = S_IFREG | 0644},
                  .size = content.size(),
                  .mtime = {1'700'000'000, 5}};
      if (content == "/") entry = {.path = path, .attributes = {.mode = S_IFDIR | 0755}};
      if (content.starts_with("->"))
        entry = {.path = path,
                 .attributes = {.mode = S_IFLNK | 0777},
                 .size = content.size() - 2,
                 .referent = LinkTarget{content.substr(2)}};
      sink.add(entry, "", [&bytes = content](ContentSink& out, const Entry&) {
        bytes.copy(out.room(0, bytes.size()), bytes.size());
      });
    }
  };
  return {.archives = {{read, true}}, .content = {.aggregate_size = 64 * KiB, .small_file_limit = 32 * KiB}};
}

PackReport put(const StoreAddress& address, Tree tree) {
  Store store{address, Store::IfAbsent::create};
  return pack(store, request_for(std::move(tree)), strict());
}

void remove(const StoreAddress& address, const std::string& path) {
  Store store{address};
  RemoveRequest request{.recursive = true, .force = true};
  request.paths.add_record(path);
  remove_paths(store, request, strict());
}

CompactReport compact_now(const StoreAddress& address, const CompactRequest& request) {
  Store store{address};
  return compact(store, request, strict());
}

Tree read_tree(const Version& version) {
  const Reader reader{version};
  std::vector<Part> parts;
  version.scan({}, Detail::all, [&](const Entry& entry) {
    parts.push_back({.entry = entry, .length = entry.is_file() ? entry.size : 0});
  });
  Buffer buffer;
  reader.read_many(parts, buffer);
  Tree tree;
  for (const Part& part : parts) {
    if (part.error) std::rethrow_exception(part.error);
    tree[part.entry.path] = part.entry.is_directory() ? "/"
                            : part.entry.is_symlink() ? concat("->", part.entry.target())
                                                      : std::string{part.bytes};
  }
  return tree;
}

Tree read_tree(const StoreAddress& address, std::string_view version) {
  Store store{address};
  return read_tree(Version{store, version});
}

Tree files_of(Tree tree) {
  std::erase_if(tree, [](const auto& entry) { return entry.second == "/"; });
  return tree;
}

Tree read_directory_tree(const std::string& directory) {
  Tree tree;
  for (const auto& entry : std::filesystem::recursive_directory_iterator{directory}) {
    std::string& content = tree[entry.path().lexically_relative(directory)];
    if (entry.is_symlink()) {
      content = "->" + std::filesystem::read_symlink(entry).string();
    } else {
      content = entry.is_directory() ? "/" : File::open(entry.path(), O_RDONLY).read_all();
    }
  }
  return tree;
}

void expect_sound(const StoreAddress& address) {
  const CheckReport report = check(address, {}, strict());
  EXPECT_EQ(report.damaged_files + report.other_faults, 0U);
}

}  // namespace sf::test
