-- Uses the server as a person would, and writes what Neovim shows to `seen.json`.
local function wait_for(condition)
  assert(vim.wait(90000, condition, 20), "timed out")
end

local function marked_text()
  return vim.tbl_map(function(item)
    return { item.code, vim.api.nvim_buf_get_text(0, item.lnum, item.col, item.end_lnum, item.end_col, {})[1] }
  end, vim.diagnostic.get(0))
end

local seen = {}
vim.cmd.edit("a.py")
wait_for(function() return #marked_text() > 0 end)
seen.diagnostics = marked_text()

wait_for(function() return #vim.lsp.inlay_hint.get({ bufnr = 0 }) > 0 end)
seen.hints = vim.tbl_map(function(item) return item.inlay_hint.label end, vim.lsp.inlay_hint.get({ bufnr = 0 }))

local first = vim.diagnostic.get(0)[1]
vim.api.nvim_win_set_cursor(0, { first.lnum + 1, first.col })
vim.lsp.buf.hover()
wait_for(function() return vim.b.lsp_floating_preview ~= nil end)
seen.hover = vim.api.nvim_buf_get_lines(vim.api.nvim_win_get_buf(vim.b.lsp_floating_preview), 0, 1, false)[1]

vim.lsp.buf.code_action({ apply = true, filter = function(action) return action.title:find("^Add") ~= nil end })
wait_for(function() return #marked_text() == 0 end)
vim.cmd.write()

vim.cmd.edit("helper.py")
wait_for(function() return #marked_text() > 0 end)
seen.mirrors = marked_text()

vim.fn.writefile({ vim.json.encode(seen) }, "seen.json")
