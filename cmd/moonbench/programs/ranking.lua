local players = {}
for i = 1, 4000 do players[i] = {name = "p" .. i, wins = i * 7919 % 211, losses = i * 31 % 17} end
local function score(p) return p.wins * 3 - p.losses end
table.sort(players, function(a, b)
  if score(a) ~= score(b) then return score(a) > score(b) end
  return a.name < b.name
end)
return players[1].name
