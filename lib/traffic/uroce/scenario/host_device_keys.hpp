#pragma once

#include <uroce/scenario/scenario.hpp>
#include <uroce/settings/table_reader.hpp>

namespace uroce::scenario {

/// `others`, and the keys of `[[host]]` that say which device a real host uses.
settings::TableReader::Keys port_keys(settings::TableReader::Keys others);
void read_port(const settings::TableReader& table, Port& port);
/// Notes the first of `keys` that the table has as one that only a uroce port can apply.
void needs_own_port(const settings::TableReader& table, const settings::TableReader::Keys& keys, Port& port);

}  // namespace uroce::scenario
