ALTER TABLE "Product" RENAME COLUMN "name" TO "title";

-- RedefineTables
PRAGMA defer_foreign_keys=ON;
PRAGMA foreign_keys=OFF;
CREATE TABLE "new_Sale" (
    "id" INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
    "productId" INTEGER NOT NULL,
    "quantity" INTEGER NOT NULL,
    "total" DECIMAL NOT NULL,
    "sold" DATETIME NOT NULL,
    "serial" BIGINT NOT NULL,
    "weight" REAL NOT NULL,
    "note" TEXT NOT NULL,
    "channel" TEXT NOT NULL DEFAULT 'till',
    CONSTRAINT "Sale_productId_fkey" FOREIGN KEY ("productId") REFERENCES "Product" ("id") ON DELETE RESTRICT ON UPDATE CASCADE
);
INSERT INTO "new_Sale" ("id", "note", "productId", "quantity", "serial", "sold", "total", "weight") SELECT "id", "note", "productId", "quantity", "serial", "sold", "total", "weight" FROM "Sale";
DROP TABLE "Sale";
ALTER TABLE "new_Sale" RENAME TO "Sale";
CREATE UNIQUE INDEX "Sale_note_key" ON "Sale"("note");
PRAGMA foreign_keys=ON;
PRAGMA defer_foreign_keys=OFF;

