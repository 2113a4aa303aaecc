local text, words, numbers = string.rep("alpha = 12 + beta * (gamma - 345); ", 1000), {}, 0
local i = 1
while i <= #text do
  local c = text:sub(i, i)
  if c == " " then
    i = i + 1
  elseif c:match("%d") then
    local digits = text:match("^%d+", i)
    numbers, i = numbers + tonumber(digits), i + #digits
  elseif c >= "a" and c <= "z" then
    local word = text:match("^%a+", i)
    words[word], i = (words[word] or 0) + 1, i + #word
  else
    i = i + 1
  end
end
return numbers + words.beta
