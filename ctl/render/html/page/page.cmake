# Joins the page's sources into one file, whose Content-Security-Policy allows just that style and
# that script.

# Sets `variable` to the files' text, and `variable`_HASH to its SHA-256 in base64.
function(page_part variable)
    set(text "\n")
    foreach(name ${ARGN})
        set(path ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/${name})
        set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
        file(READ ${path} part)
        string(APPEND text "${part}\n")
    endforeach()

    set(digits ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/)
    string(SHA256 hex "${text}")
    set(hash "")
    foreach(bit RANGE 0 255 6)
        math(EXPR nibble "${bit} / 4")
        string(SUBSTRING ${hex}0 ${nibble} 2 byte)
        math(EXPR value "0x${byte} >> (2 - ${bit} % 4) & 63")
        string(SUBSTRING ${digits} ${value} 1 digit)
        string(APPEND hash ${digit})
    endforeach()
    set(${variable} "${text}" PARENT_SCOPE)
    set(${variable}_HASH ${hash}= PARENT_SCOPE)
endfunction()

page_part(PAGE_STYLE page.css)
page_part(PAGE_SCRIPT words.js names.js elements.js model.js summary.js findings.js table.js tables.js
          view.js address.js gestures.js surface.js overlay.js lanes.js plot.js stretch.js stacks.js
          timeline.js roofline.js main.js)
configure_file(${CMAKE_CURRENT_LIST_DIR}/page.html page.html @ONLY)
