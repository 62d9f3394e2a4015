# Writes the systemd units at install time. Each samplers/NAME.conf holds the privileges of
# `gpureel-sampler NAME`, and becomes a socket and a service.

function(unit_install template name)
    set(path "${prefix}/lib/systemd/system/${name}")
    message(STATUS "Installing: $ENV{DESTDIR}${path}")
    file(WRITE "$ENV{DESTDIR}${path}" "${template}")
    file(CHMOD "$ENV{DESTDIR}${path}" PERMISSIONS OWNER_READ OWNER_WRITE GROUP_READ WORLD_READ)
    set(CMAKE_INSTALL_MANIFEST_FILES ${CMAKE_INSTALL_MANIFEST_FILES} "${path}" PARENT_SCOPE)
endfunction()

macro(unit_fill source unit)
    file(READ "${units_source}/${source}" text)
    string(CONFIGURE "${text}" text @ONLY)
    string(STRIP "${text}" text)
    unit_install("${text}\n" "${unit}")
endmacro()

get_filename_component(prefix "${CMAKE_INSTALL_PREFIX}/" ABSOLUTE)
foreach(program daemon sampler tool endpoint)
    get_filename_component(${program} "${${program}}" ABSOLUTE BASE_DIR "${prefix}")
    string(REPLACE "%" "%%" ${program} "${${program}}")
endforeach()
file(READ "${units_source}/sandbox.conf" sandbox)

file(GLOB samplers "${units_source}/samplers/*.conf")
foreach(file ${samplers})
    get_filename_component(name "${file}" NAME_WE)
    file(READ "${file}" privileges)
    unit_fill(sampler.socket.in gpureel-sampler-${name}.socket)
    unit_fill(sampler.service.in gpureel-sampler-${name}@.service)
    list(APPEND sampler_sockets gpureel-sampler-${name}.socket)
endforeach()

list(JOIN sampler_sockets " " sampler_sockets)
unit_fill(gpureeld.socket gpureeld.socket)
unit_fill(gpureeld.service.in gpureeld.service)
unit_fill(gpureel-serve.service.in gpureel-serve.service)
unit_fill(gpureel-host.service.in gpureel-host.service)
