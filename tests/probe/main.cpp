// Does only the work that no store can avoid if it has a row of SQLite for each name, cuts large files by
// content, has a checksum and a frame for each chunk and a dictionary for small files, compares what it takes
// for duplicates, and names an extracted file only once it is whole. It prints the seconds that packing,
// reading and extracting took. It keeps no log and no index on disk, and syncs nothing.
//
//   probe TREE WORK_DIRECTORY [LIST_TO_READ]
#include <dirent.h>
#include <fcntl.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <iostream>
#include <mutex>
#include <ranges>
#include <thread>
#include <unordered_set>

#include "base/entry_path.hpp"
#include "base/limits.hpp"
#include "bundle/row_batch.hpp"
#include "bundle/schema.hpp"
#include "format/hooks.hpp"
#include "io/directory.hpp"
#include "io/metadata.hpp"
#include "pack/cutter.hpp"

namespace sf {
namespace {

constexpr uint64_t span_size = 2 * MiB;

struct Chunk {
  uint64_t offset = 0;
  ChunkPlace place;
  const Dictionary* dictionary = nullptr;
};

/// A name, or a part of a large file.
struct Span {
  std::string path;
  /// As a directory gives it.
  unsigned char type;
  uint64_t offset = 0;
  uint64_t length = 0;
  std::vector<Chunk> chunks;
};

template <class Work>
void on_all_cores(size_t count, Work work) {
  const size_t step = std::clamp<size_t>(count / 1000, 1, 64);
  std::atomic<size_t> next = 0;
  std::vector<std::jthread> threads(usable_cores());
  for (std::jthread& thread : threads) {
    thread = std::jthread{[&] {
      for (size_t first = 0; (first = next.fetch_add(step)) < count;) {
        for (size_t at = first; at < std::min(first + step, count); ++at) work(at);
      }
    }};
  }
}

/// The directory that has `path`. A thread keeps the last one open.
const File& parent_in(const std::string& root, std::string_view path) {
  thread_local File last;
  thread_local std::pair<const std::string*, std::string> known;
  if (known.first != &root || known.second != parent_of(path)) {
    known = {&root, std::string{parent_of(path)}};
    last = open_directory(join_path(root, known.second));
  }
  return last;
}

const char* name_in(const Span& span) {
  return name_of(span.path).data();
}

class Probe {
 public:
  Probe(std::string tree, const std::string& work)
      : tree_{std::move(tree)},
        out_{work + "/probe-out"},
        data_{File::open(work + "/probe-data", O_RDWR | O_CREAT, 0600)} {}

  void pack() {
    list_tree();
    const std::jthread rows{[&] { insert_rows(); }};
    train();

    on_all_cores(spans_.size(), [&](size_t at) { pack_name(spans_[at]); });
    on_all_cores(later_.size(), [&](size_t at) {
      store(File::open(join_path(tree_, later_[at].path), O_RDONLY), later_[at]);
    });
  }

  /// Finds the files before the clock starts.
  std::vector<const Span*> spans_listed_in(const std::string& list) const {
    std::unordered_map<std::string_view, const Span*> by_path;
    for (const Span& span : spans_) by_path[span.path] = &span;
    std::vector<const Span*> files;
    std::ifstream paths{list};
    for (std::string path; std::getline(paths, path);) files.push_back(by_path.at(path));
    std::unordered_set<std::string_view> chosen;
    for (const Span* span : files) {
      if (span->length == span_size) chosen.insert(span->path);
    }
    for (const Span& rest : later_) {
      if (chosen.contains(rest.path)) files.push_back(&rest);
    }
    return files;
  }

  void read(const std::vector<const Span*>& files) const {
    on_all_cores(files.size(), [&](size_t at) { load(*files[at]); });
  }

  void extract() {
    const File root = make_directories(out_);
    for (const Span& span : spans_) {
      if (span.type == DT_DIR) ::mkdirat(root.descriptor(), span.path.c_str(), 0755);
    }
    on_all_cores(spans_.size(), [&](size_t at) {
      const Span& span = spans_[at];
      if (span.type != DT_REG) return;
      const File& directory = parent_in(out_, span.path);
      const File file = directory.open_at(".", O_WRONLY | O_TMPFILE, 0644);
      file.write(load(span));
      ::futimens(file.descriptor(), nullptr);
      if (::linkat(file.descriptor(), "", directory.descriptor(), name_in(span), AT_EMPTY_PATH) != 0)
        std::abort();
    });
    on_all_cores(later_.size(), [&](size_t at) {
      root.open_at(later_[at].path.c_str(), O_WRONLY).write_at(later_[at].offset, load(later_[at]));
    });
  }

 private:
  struct Shard {
    std::mutex mutex;
    std::unordered_map<Fingerprint, Chunk> chunks;
  };

  /// What a thread has yet to write. Each block has room of its own in the file, so no thread waits for
  /// another.
  struct Block {
    explicit Block(Probe& owner) : probe{owner} {}
    Block(const Block&) = delete;
    ~Block() { flush(); }

    void flush() {
      probe.data_.write_at(std::exchange(offset, probe.data_end_ += span_size), bytes.view());
      bytes.resize(0);
      for (const Chunk& chunk : std::exchange(chunks, {})) {
        Shard& shard = probe.shard_of(chunk.place);
        const std::lock_guard lock{shard.mutex};
        shard.chunks[fingerprint_of(chunk.place.checksum, chunk.place.length)] = chunk;
      }
    }

    Probe& probe;
    uint64_t offset = probe.data_end_ += span_size;
    Buffer bytes;
    std::vector<Chunk> chunks;
  };

  void list_tree() {
    for (std::vector<std::string> level{""}; !level.empty();) {
      std::vector<std::vector<Span>> found(level.size());
      on_all_cores(level.size(), [&](size_t at) {
        read_directory(open_directory(join_path(tree_, level[at]), O_RDONLY),
                       [&](const char* name, unsigned char type) {
                         found[at].push_back({join_path(level[at], name), type});
                       });
        std::ranges::sort(found[at], {}, &Span::path);
      });
      level.clear();
      for (Span& span : found | std::views::join) {
        if (span.type == DT_DIR) level.push_back(span.path);
        spans_.push_back(std::move(span));
      }
    }
  }

  void train() {
    constexpr size_t most_samples = 500;
    Buffer samples;
    std::vector<size_t> sizes;
    for (size_t at = 0; at < spans_.size(); at += spans_.size() / most_samples | 1) {
      if (spans_[at].type != DT_REG) continue;
      std::array<char, 4 * KiB> start;
      const File file = File::open(join_path(tree_, spans_[at].path), O_RDONLY);
      samples.append({start.data(), sizes.emplace_back(file.read_at(0, start.data(), start.size()))});
    }
    dictionary_ = Dictionary::train(samples.view(), sizes, std::min<size_t>(samples.size() / 10, 40 * KiB));
  }

  void insert_rows() const {
    Database database{""};
    database.script(concat("PRAGMA cache_size = -1000000; BEGIN;", bundle_schema));
    RowBatch batch{database};
    for (const Span& span : spans_) batch.add().path = span.path;
    database.clear_backlog();
  }

  void pack_name(Span& span) {
    const File& directory = parent_in(tree_, span.path);
    struct stat status{};
    std::array<char, 4 * KiB> text;
    ::fstatat(directory.descriptor(), name_in(span), &status, AT_SYMLINK_NOFOLLOW);
    if (!S_ISREG(status.st_mode)) {
      [[maybe_unused]] const ssize_t length =
          ::readlinkat(directory.descriptor(), name_in(span), text.data(), text.size());
      read_xattrs(directory, name_in(span));
      return;
    }
    const auto size = static_cast<uint64_t>(status.st_size);
    const File file = directory.open_at(name_in(span), O_RDONLY);
    span.length = std::min(size, span_size);
    store(file, span);
    ::flistxattr(file.descriptor(), text.data(), text.size());
    ::fstat(file.descriptor(), &status);
    for (uint64_t offset = span_size; offset < size; offset += span_size) {
      const std::lock_guard lock{mutex_};
      later_.push_back({span.path, span.type, offset, std::min(size - offset, span_size)});
    }
  }

  void store(const File& file, Span& span) {
    thread_local Buffer plain;
    thread_local Block block{*this};
    plain.resize(span.length);
    file.read_at(span.offset, plain.data(), plain.size());
    const bool is_small = span.length < MiB && span.offset == 0;
    for (std::string_view rest = plain.view(); !rest.empty();) {
      const std::string_view bytes = rest.substr(0, is_small ? MiB : next_cut(rest));
      rest.remove_prefix(bytes.size());
      Chunk chunk{0,
                  {.length = static_cast<uint32_t>(bytes.size()), .checksum = checksum_of(bytes)},
                  is_small ? dictionary_.get() : nullptr};
      if (const std::optional<Chunk> copy = find_copy(chunk.place, bytes)) {
        span.chunks.push_back(*copy);
        continue;
      }
      const size_t start = block.bytes.size();
      chunk.offset = block.offset + start;
      chunk.place.codec =
          compress_chunk(bytes, looks_random(bytes) ? 0 : default_level, chunk.dictionary, block.bytes);
      chunk.place.stored = static_cast<uint32_t>(block.bytes.size() - start);
      block.chunks.push_back(span.chunks.emplace_back(chunk));
      if (block.bytes.size() >= span_size / 8) block.flush();
    }
  }

  std::optional<Chunk> find_copy(const ChunkPlace& place, std::string_view bytes) {
    Shard& shard = shard_of(place);
    std::unique_lock lock{shard.mutex};
    const auto known = shard.chunks.find(fingerprint_of(place.checksum, place.length));
    if (known == shard.chunks.end()) return std::nullopt;
    const Chunk offered = known->second;
    lock.unlock();
    thread_local Buffer earlier;
    earlier.resize(0);
    append_chunk(offered, earlier);
    return earlier.view() == bytes ? std::optional{offered} : std::nullopt;
  }

  Shard& shard_of(const ChunkPlace& place) { return known_[place.checksum % known_.size()]; }

  void append_chunk(const Chunk& chunk, Buffer& plain) const {
    thread_local Buffer stored;
    stored.resize(chunk.place.stored);
    data_.read_at(chunk.offset, stored.data(), stored.size());
    if (!decode_chunk(chunk.place, stored.view(), chunk.dictionary, plain.extend(chunk.place.length)))
      std::abort();
  }

  std::string_view load(const Span& span) const {
    thread_local Buffer plain;
    plain.resize(0);
    for (const Chunk& chunk : span.chunks) append_chunk(chunk, plain);
    return plain.view();
  }

  std::string tree_;
  std::string out_;
  File data_;
  std::vector<Span> spans_;
  std::vector<Span> later_;
  std::shared_ptr<const Dictionary> dictionary_;
  std::mutex mutex_;
  std::array<Shard, 256> known_;
  std::atomic<uint64_t> data_end_ = 0;
};

void print_seconds(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  std::cout << std::chrono::duration<double>{std::chrono::steady_clock::now() - start}.count() << '\n';
}

}  // namespace
}  // namespace sf

int main(int argc, char** argv) try {
  if (argc != 3 && argc != 4) throw sf::Error{"usage: probe TREE WORK_DIRECTORY [LIST_TO_READ]"};
  sf::Probe probe{argv[1], argv[2]};
  sf::print_seconds([&] { probe.pack(); });
  if (argc == 4) {
    const auto files = probe.spans_listed_in(argv[3]);
    sf::print_seconds([&] { probe.read(files); });
    // The others extract right after their last output was removed, and so into memory that has been touched.
    probe.extract();
    std::filesystem::remove_all(std::string{argv[2]} + "/probe-out");
    sf::print_seconds([&] { probe.extract(); });
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
