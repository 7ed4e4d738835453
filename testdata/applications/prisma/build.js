// Writes the schema and the migrations of this provider and release, and generates their client.
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import { folder, provider, release } from "./database.js";

const wanted = (line) => {
  const only = line.match(/\S \/\/ (.*)$/)?.[1].split(" ");
  return !only || only.includes(provider) || only.includes(String(release));
};

if (!fs.existsSync(folder)) {
  for (const name of fs.readdirSync(`migrations/${provider}`).sort().slice(0, release)) {
    fs.cpSync(`migrations/${provider}/${name}`, `${folder}/migrations/${name.replace(".sql", "")}/migration.sql`);
  }
  fs.writeFileSync(`${folder}/schema.prisma`, fs.readFileSync("schema.prisma", "utf8").split("\n").filter(wanted).join("\n"));
  execFileSync("prisma", ["generate"]);
}
