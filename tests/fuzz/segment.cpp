#include "bundle/applier.hpp"
#include "bundle/catalog.hpp"
#include "format/log_file.hpp"
#include "input.hpp"

// The input is one block of records. It is wrapped as a body with the right digest, and also read as a body
// itself.
void sf::fuzz::take(std::string_view input) {
  static const std::unique_ptr<Bundle> bundle = Bundle::scratch();
  const std::string frame = compress_block(input);
  for (const std::string& body :
       {concat(bytes_of(static_cast<uint32_t>(frame.size())), frame), std::string{input}}) {
    DigestBuilder digest;
    digest.add(body);
    BodyReader reader{{digest.result(), 0, body.size()}, [&](uint64_t offset, char* into, size_t length) {
                        require(body.copy(into, length, offset) == length);
                      }};
    const Bundle::Writing never_committed{*bundle};
    Applier applier{*bundle};
    while (const Record* record = reader.next()) applier.apply(*record);
    dump_records(*bundle, [](const Record&) {});
  }
}
