local Account = {}
Account.__index = Account
function Account:deposit(amount) self.balance = self.balance + amount self.moves = self.moves + 1 end
function Account:withdraw(amount)
  if amount > self.balance then error({code = "funds"}) end
  self:deposit(-amount)
end
local Savings = setmetatable({}, Account)
Savings.__index = Savings
function Savings:interest() self:deposit(math.floor(self.balance / 100)) end
local accounts, refused = {}, 0
for i = 1, 50 do accounts[i] = setmetatable({balance = 0, moves = 0}, Savings) end
for i = 1, 30000 do
  local a = accounts[i % 50 + 1]
  a:deposit(i % 13)
  a:interest()
  if not pcall(a.withdraw, a, i % 17) then refused = refused + 1 end
end
return refused
