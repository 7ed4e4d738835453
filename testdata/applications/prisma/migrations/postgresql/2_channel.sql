ALTER TABLE "Product" RENAME COLUMN "name" TO "title";

-- AlterTable
ALTER TABLE "Sale" ADD COLUMN     "channel" TEXT NOT NULL DEFAULT 'till';

