// Does only the work that no store can avoid if it has a row of SQLite for each name, cuts large files by
// content, and has a checksum and a frame for each chunk. It prints the seconds that packing, reading and
// extracting took. It keeps no log and no index, syncs nothing, and trusts equal checksums.
//
//   probe TREE WORK_DIRECTORY FILES_TO_READ
#include <fcntl.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <filesystem>
#include <iostream>
#include <mutex>
#include <random>
#include <thread>
#include <unordered_set>

#include "base/worker_pool.hpp"
#include "bundle/row_batch.hpp"
#include "bundle/schema.hpp"
#include "format/hooks.hpp"
#include "io/file.hpp"
#include "pack/cutter.hpp"

namespace sf {
namespace {

constexpr uint64_t span_size = 2 * MiB;

struct Chunk {
  uint64_t offset = 0;
  ChunkPlace place;
};

/// A name, or a part of a large file.
struct Span {
  std::string path;
  std::filesystem::file_type type;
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

class Probe {
 public:
  Probe(std::string tree, const std::string& work)
      : tree_{std::move(tree)},
        out_{work + "/probe-out"},
        data_{File::open(work + "/probe-data", O_RDWR | O_CREAT, 0600)} {}

  void pack() {
    using std::filesystem::file_type;
    for (const auto& entry : std::filesystem::recursive_directory_iterator{tree_}) {
      const file_type type = entry.is_symlink()     ? file_type::symlink
                             : entry.is_directory() ? file_type::directory
                                                    : file_type::regular;
      spans_.push_back({entry.path().string().substr(tree_.size() + 1), type});
    }
    const std::jthread rows{[&] { insert_rows(); }};
    const File root = File::open(tree_, O_RDONLY);
    on_all_cores(spans_.size(), [&](size_t at) { pack_name(root, spans_[at]); });
    on_all_cores(later_.size(),
                 [&](size_t at) { store(root.open_at(later_[at].path.c_str(), O_RDONLY), later_[at]); });
    flush();
  }

  void read(size_t count) {
    std::vector<const Span*> files;
    for (const Span& span : spans_) {
      if (span.type == std::filesystem::file_type::regular) files.push_back(&span);
    }
    std::ranges::shuffle(files, std::mt19937{std::random_device{}()});
    files.resize(std::min(count, files.size()));
    std::unordered_set<std::string_view> chosen;
    for (const Span* span : files) {
      if (span->length == span_size) chosen.insert(span->path);
    }
    for (const Span& rest : later_) {
      if (chosen.contains(rest.path)) files.push_back(&rest);
    }
    on_all_cores(files.size(), [&](size_t at) { load(*files[at]); });
  }

  void extract() {
    std::filesystem::create_directory(out_);
    const File root = File::open(out_, O_RDONLY);
    for (const Span& span : spans_) {
      if (span.type == std::filesystem::file_type::directory)
        ::mkdirat(root.descriptor(), span.path.c_str(), 0755);
    }
    for (const std::vector<Span>* spans : {&spans_, &later_}) {
      on_all_cores(spans->size(), [&](size_t at) {
        const Span& span = (*spans)[at];
        if (span.type != std::filesystem::file_type::regular) return;
        const File file = root.open_at(span.path.c_str(), O_WRONLY | O_CREAT, 0644);
        file.write_at(span.offset, load(span));
        ::futimens(file.descriptor(), nullptr);
      });
    }
  }

 private:
  void insert_rows() const {
    std::vector<std::string_view> paths(spans_.size());
    std::ranges::transform(spans_, paths.begin(), &Span::path);
    std::ranges::sort(paths);
    Database database{""};
    database.script(concat("PRAGMA cache_size = -1000000; BEGIN;", bundle_schema));
    RowBatch batch{database};
    for (const std::string_view path : paths) batch.add().path = path;
    database.clear_backlog();
  }

  void pack_name(const File& root, Span& span) {
    struct stat status{};
    std::array<char, 4 * KiB> text;
    ::fstatat(root.descriptor(), span.path.c_str(), &status, AT_SYMLINK_NOFOLLOW);
    if (!S_ISREG(status.st_mode)) {
      [[maybe_unused]] const ssize_t length =
          ::readlinkat(root.descriptor(), span.path.c_str(), text.data(), text.size());
      ::llistxattr(concat(tree_, '/', span.path).c_str(), text.data(), text.size());
      return;
    }
    const auto size = static_cast<uint64_t>(status.st_size);
    const File file = root.open_at(span.path.c_str(), O_RDONLY);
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
    thread_local Buffer stored;
    plain.resize(span.length);
    file.read_at(span.offset, plain.data(), plain.size());
    for (std::string_view rest = plain.view(); !rest.empty();) {
      const std::string_view bytes =
          rest.substr(0, span.length < MiB && span.offset == 0 ? MiB : next_cut(rest));
      rest.remove_prefix(bytes.size());
      Chunk chunk{0, {.length = static_cast<uint32_t>(bytes.size()), .checksum = checksum_of(bytes)}};
      const Fingerprint fingerprint = fingerprint_of(chunk.place.checksum, chunk.place.length);
      std::unique_lock lock{mutex_};
      if (const auto known = known_.find(fingerprint); known != known_.end()) {
        span.chunks.push_back(known->second);
        continue;
      }
      lock.unlock();
      stored.resize(0);
      chunk.place.codec = compress_chunk(bytes, looks_random(bytes) ? 0 : default_level, nullptr, stored);
      chunk.place.stored = static_cast<uint32_t>(stored.size());
      lock.lock();
      chunk.offset = written_ + pending_.size();
      known_[fingerprint] = span.chunks.emplace_back(chunk);
      pending_ += stored.view();
      if (pending_.size() >= MiB) flush();
    }
  }

  std::string_view load(const Span& span) {
    thread_local Buffer stored;
    thread_local Buffer plain;
    plain.resize(0);
    for (const Chunk& chunk : span.chunks) {
      stored.resize(chunk.place.stored);
      data_.read_at(chunk.offset, stored.data(), stored.size());
      if (!decode_chunk(chunk.place, stored.view(), nullptr, plain.extend(chunk.place.length))) std::abort();
    }
    return plain.view();
  }

  void flush() {
    data_.write_at(written_, pending_);
    written_ += pending_.size();
    pending_.clear();
  }

  std::string tree_;
  std::string out_;
  File data_;
  std::vector<Span> spans_;
  std::vector<Span> later_;
  std::mutex mutex_;
  std::unordered_map<Fingerprint, Chunk> known_;
  std::string pending_;
  uint64_t written_ = 0;
};

void print_seconds(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  std::cout << std::chrono::duration<double>{std::chrono::steady_clock::now() - start}.count() << '\n';
}

}  // namespace
}  // namespace sf

int main(int argc, char** argv) try {
  if (argc != 4) throw sf::Error{"usage: probe TREE WORK_DIRECTORY FILES_TO_READ"};
  sf::Probe probe{argv[1], argv[2]};
  sf::print_seconds([&] { probe.pack(); });
  if (const size_t count = std::stoul(argv[3]); count > 0) {
    sf::print_seconds([&] { probe.read(count); });
    sf::print_seconds([&] { probe.extract(); });
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
