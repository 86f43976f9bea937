#include "table/table_builder.hpp"

#include "base/glob.hpp"
#include "io/output.hpp"
#include "sample/sample_key.hpp"
#include "sample/sampler.hpp"
#include "table/path_index.hpp"

namespace sf {
namespace {

class TableBuilder {
 public:
  TableBuilder(const Reader& reader, const TableSpec& spec, const File& file)
      : reader_{reader},
        spec_{spec},
        file_{file},
        output_{File::duplicate(file.descriptor(), file.name())},
        places_{reader.chunks()} {
    for (const std::string& glob : spec.globs) globs_.add(glob);
  }

  void build(const Digest& identity) {
    TableHeader header{.identity = identity};
    write(bytes_of(header));
    const auto section = [&](TableHeader::Section name, const std::function<void()>& fill) {
      constexpr uint64_t cache_line = 64;
      write(std::string(-size_ % cache_line, '\0'));
      const uint64_t start = size_;
      fill();
      header.sections[name] = {start, size_ - start};
    };
    const auto copy = [&](TableHeader::Section name, const SpillBuffer& held) {
      section(name, [&] { held.visit([&](std::string_view bytes) { write(bytes); }); });
    };
    section(TableHeader::rows, [&] { spec_.kind == TableSpec::Kind::samples ? add_samples() : add_files(); });
    copy(TableHeader::texts, texts_);
    section(TableHeader::sources, [&] { write_all(places_.sources()); });
    section(TableHeader::slots,
            [&] { index_.finish([&](std::span<const uint32_t> slots) { write_all(slots); }); });
    copy(TableHeader::samples, samples_);
    copy(TableHeader::row_fields, row_fields_);
    copy(TableHeader::fields, fields_);
    output_.flush();
    file_.write_at(0, bytes_of(header));
  }

 private:
  void write(std::string_view bytes) {
    output_.write(bytes);
    size_ += bytes.size();
  }
  void write_all(const auto& values) {
    write({reinterpret_cast<const char*>(values.data()), std::span{values}.size_bytes()});
  }

  TableText add_text(std::string_view text) {
    check_path_length(text);
    const TableText place{texts_.size(), text.size()};
    texts_.append(text);
    return place;
  }

  void add_row(std::string_view path, uint64_t size, const CompactPlace& place) {
    if (++rows_ > most_table_rows) throw Error{"a sequence can have at most ", most_table_rows, " files"};
    write(bytes_of(TableRow{add_text(path), size, place}));
    if (spec_.kind == TableSpec::Kind::by_path) index_.add(path);
  }

  /// In short scopes, so that no writer has to copy the bundle.
  void visit_files(
      const std::function<void(std::string_view path, uint64_t size, const CompactPlace&)>& visit) {
    constexpr size_t files_per_scope = 50'000;
    const std::optional<Entry> top = reader_.find(spec_.top);
    if (!top) throw IoError{"list", spec_.top, ENOENT};
    PathRange rest =
        top->is_directory() ? PathRange::beneath(spec_.top) : PathRange{spec_.top, just_after(spec_.top)};
    std::string path;
    for (size_t count = files_per_scope; std::exchange(count, 0) == files_per_scope;) {
      reader_.read([&](Bundle& bundle) {
        scan_files(bundle, rest, reader_.txn(), [&](const FileContent& file) {
          if (!globs_.empty()) path = file.path;
          if (globs_.empty() || globs_.matches(path))
            visit(file.path, file.size,
                  file.chunk ? places_.find(file.chunk, file.size, &bundle) : CompactPlace{});
          if (++count == files_per_scope) path = file.path;
          return count < files_per_scope;
        });
      });
      if (count == files_per_scope && path < rest.first)
        throw DamageError{reader_.store().name(), ": the bundle is damaged (its paths are out of order)"};
      rest.first = just_after(path);
    }
  }

  void add_files() {
    visit_files(
        [&](std::string_view path, uint64_t size, const CompactPlace& place) { add_row(path, size, place); });
  }

  void add_samples() {
    const SampleKey key{spec_.sample_key};
    Sampler sampler{{}};
    visit_files([&](std::string_view path, uint64_t size, const CompactPlace& place) {
      sampler.add({key.of(path), path, size, bytes_of(place)});
    });
    std::vector<std::string> paths;
    sampler.finish([&](const Sampler::Member& member, bool starts_sample) {
      if (starts_sample) {
        add_fields(key, std::exchange(paths, {}));
        samples_.append(bytes_of(TableSample{add_text(member.key), rows_}));
      }
      paths.emplace_back(member.name);
      add_row(member.name, member.size, load<CompactPlace>(member.payload));
    });
    add_fields(key, paths);
  }

  void add_fields(const SampleKey& key, const std::vector<std::string>& paths) {
    constexpr size_t most_remembered = 4096;
    for (std::string& field : key.fields_of(paths)) {
      uint32_t number = fields_.size() / sizeof(TableText);
      if (const auto known = field_numbers_.find(field); known != field_numbers_.end()) {
        number = known->second;
      } else {
        fields_.append(bytes_of(add_text(field)));
        if (field_numbers_.size() < most_remembered) field_numbers_.emplace(std::move(field), number);
      }
      row_fields_.append(bytes_of(number));
    }
  }

  const Reader& reader_;
  const TableSpec& spec_;
  const File& file_;
  Output output_;
  uint64_t size_ = 0;
  uint64_t rows_ = 0;
  GlobSet globs_;
  PlaceFinder places_;
  SpillBuffer texts_{64 * MiB};
  PathIndex::Builder index_;
  SpillBuffer samples_;
  SpillBuffer row_fields_;
  SpillBuffer fields_;
  std::unordered_map<std::string, uint32_t> field_numbers_;
};

}  // namespace

void build_table(const Reader& reader, const TableSpec& spec, const Digest& identity, const File& into) {
  // Only what the bundle says now may go into a table that others will use.
  reader.chunks().forget();
  TableBuilder{reader, spec, into}.build(identity);
}

}  // namespace sf
